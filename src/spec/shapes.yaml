# The forms that a Shape can name, as JSON Schema. schema.c adds long_form and backend.
#
# besom reads a number from its text, so one that is quoted, or that YAML 1.1 takes for a string
# (1e-3), is a number too.

scalar: {type: [string, number, boolean, "null"]}
name: {type: [string, number], minLength: 1}
names:
  anyOf:
    - $ref: "#/definitions/name"
    - {type: array, items: {$ref: "#/definitions/name"}}
number:
  type: [number, string]
  pattern: '^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$'
whole: {type: integer, minimum: 0}
bool: {enum: [true, false, "yes", "no", "on", "off"]}
time:
  type: [number, string]
  minimum: 0
  pattern: '^(([0-9.]+ *(d|h|m|s|ms) *)+|[0-9.]+([eE][-+]?[0-9]+)?)$'
  examples: [90s, 30m, 1h30m, 1d]
map: {type: object}
pairs:
  type: [object, string]
  pattern: "="
  additionalProperties: {$ref: "#/definitions/scalar"}

command:
  type: [string, array]
  minItems: 1
  items: {$ref: "#/definitions/scalar"}
config:
  type: [string, object]
  pattern: '\.([Yy][Aa]?[Mm][Ll]|[Jj][Ss][Oo][Nn])$'
  properties: {file: {type: string}, text: {type: string}}
  required: [file, text]
  additionalProperties: false
channels: {type: object, additionalProperties: {type: string}}
parallel:
  anyOf: [{type: integer, minimum: 1}, {const: max}]
trials:
  anyOf: [{type: integer, minimum: 1, maximum: 1000000000}, {const: unlimited}]
groups: {type: array, items: {$ref: "#/definitions/name"}}
wandb:
  if: {type: object}
  then:
    properties: {project: {$ref: "#/definitions/name"}, entity: {$ref: "#/definitions/name"}}
    additionalProperties: false
  else: {$ref: "#/definitions/bool"}
patterns:
  type: object
  additionalProperties: {type: string, pattern: '\('}
variable: {type: string, pattern: '^[A-Za-z_][A-Za-z0-9_]*$'}
variables:
  anyOf:
    - $ref: "#/definitions/variable"
    - {type: array, items: {$ref: "#/definitions/variable"}}

range:
  type: string
  pattern: '\.\.|,|/'
  examples: ["1..8", "0.1..0.5", "log:1e-5..1e-1", "0..100:5"]
choices:
  type: [array, string, number, boolean, "null"]
  minItems: 1
  items: {$ref: "#/definitions/scalar"}
anything: {}
values: {type: [array, string, number, boolean, "null"], minItems: 1}
numbers: {type: array, items: {$ref: "#/definitions/number"}}
pair: {type: array, items: {$ref: "#/definitions/number"}, minItems: 2, maxItems: 2}
parameters:
  type: object
  additionalProperties:
    description: "1..8, log:1e-5..1e-1, a list of choices, on/off, a constant, or the long form"
    if: {type: object}
    then: {$ref: "#/definitions/long_form"}
    else: {$ref: "#/definitions/choices"}
points:
  type: array
  items: {type: object}

rule:
  type: [string, number, boolean, object]
  properties:
    value: {type: [string, number, boolean], description: A value or an expression}
    why: {$ref: "#/definitions/why"}
  required: [value]
  additionalProperties: false
why: {type: [string, "null"], description: "The reason, which `besom plan` shows"}
rules: {type: object, additionalProperties: {$ref: "#/definitions/rule"}}
constraints:
  if: {type: array}
  then: {items: {$ref: "#/definitions/rule"}}
  else: {$ref: "#/definitions/rule"}
group:
  type: object
  properties:
    count: {$ref: "#/definitions/rule", description: How many such workers a trial has}
    why: {$ref: "#/definitions/why"}
  additionalProperties: {$ref: "#/definitions/rule"}
resources:
  type: object
  properties:
    workers:
      description: "Further processes: one group such as {count: 4, cpus: 1}, or groups by name"
      anyOf:
        - $ref: "#/definitions/group"
        - {type: object, additionalProperties: {$ref: "#/definitions/group"}}
    why: {$ref: "#/definitions/why"}
  # Other names are resources of the user's own.
  propertyNames: {not: {enum: [cpu, gpu, mem, count]}}
  additionalProperties: {$ref: "#/definitions/rule"}
