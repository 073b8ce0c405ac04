openapi: 3.1.0
info:
  title: besom
  version: "1"
  description: Reads and steers the experiments of one `besom ui`. Times are Unix times, durations are seconds, and money is US dollars.
servers: [{url: /api}]
security: [{token: []}]

paths:
  /experiments:
    get:
      operationId: listExperiments
      summary: All experiments, oldest first
      responses:
        "200":
          description: One that cannot be read has only its name and an error
          content:
            application/json:
              schema:
                type: object
                required: [experiments, home]
                properties:
                  home: {type: string}
                  experiments:
                    type: array
                    items:
                      oneOf:
                        - $ref: "#/components/schemas/Experiment"
                        - {type: object, required: [name, error]}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getExperiment
      summary: One experiment, with its parameters, settings and file
      responses:
        "200":
          description: The experiment
          content: {application/json: {schema: {$ref: "#/components/schemas/Setup"}}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/trials:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: listTrials
      summary: Trials, in order of id unless `order` is given
      parameters:
        - {name: state, in: query, description: "One, or several with commas", schema: {type: string}}
        - {name: after, in: query, description: Only higher ids, schema: {type: integer, minimum: 0}}
        - {name: order, in: query, description: Done trials first and each kind by its value, schema: {enum: [best]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 20000, default: 1000}}
      responses:
        "200": {$ref: "#/components/responses/Trials"}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/changes:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getChanges
      summary: The trials that have changed since a revision
      parameters:
        - {name: since, in: query, description: The last reply's revision, schema: {type: integer, minimum: 0}}
        - {name: wait, in: query, description: Hold the reply until there is news or a second has passed, schema: {enum: [0, 1]}}
        - name: part
          in: query
          description: >-
            In a first request, without the other two: leave out all but the latest trials, the best
            and those under way. The reply's `part` says how many count as the latest.
          schema: {enum: [0, 1]}
      responses:
        "200":
          description: Up to 20,000 changed trials, besides those that `part` picks and those that a crash left waiting; with `more`, ask again at once
          content:
            application/json:
              schema:
                type: object
                required: [experiment, revision, more, trials]
                properties:
                  experiment: {$ref: "#/components/schemas/Setup"}
                  part: {type: integer}
                  revision: {type: integer}
                  more: {type: boolean}
                  trials: {type: array, items: {$ref: "#/components/schemas/Trial"}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/trials/{id}:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/id"}]
    get:
      operationId: getTrial
      summary: One trial, with a command line that repeats it
      responses:
        "200":
          description: The trial
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Trial"
                  - {required: [command], properties: {command: {type: [string, "null"]}}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/trials/{id}/log:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/id"}]
    get:
      operationId: getLog
      summary: The end of a trial's output, or what has come since a cursor
      parameters: [{name: cursor, in: query, description: The last reply's, schema: {type: string}}]
      responses:
        "200":
          description: Up to 256 kB
          content:
            application/json:
              schema:
                type: object
                required: [text, cursor, skipped]
                properties:
                  text: {type: string}
                  cursor: {type: string}
                  skipped: {type: boolean, description: There is more before this}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/curves:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getCurves
      summary: Learning curves
      parameters:
        - {name: trials, in: query, description: "Up to 500 ids, with commas", schema: {type: string}}
        - {name: points, in: query, description: Thin each to at most so many, schema: {type: integer, minimum: 2, default: 1000}}
      responses:
        "200":
          description: One for each trial and objective
          content:
            application/json:
              schema:
                type: object
                required: [curves]
                properties:
                  curves:
                    type: array
                    items:
                      type: object
                      required: [trial, objective, points]
                      properties:
                        trial: {type: integer}
                        objective: {type: string}
                        points:
                          type: array
                          items: {type: array, description: A step and its value, items: {$ref: "#/components/schemas/Number"}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/best:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getBest
      summary: The best trial, or the Pareto front
      responses:
        "200": {$ref: "#/components/responses/Trials"}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/importance:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getImportance
      summary: Which parameters matter
      responses:
        "200":
          description: Empty with under 8 results
          content:
            application/json:
              schema:
                type: object
                required: [objectives]
                properties:
                  objectives:
                    type: array
                    items:
                      type: object
                      required: [objective, results, fit, importance]
                      properties:
                        objective: {type: string}
                        results: {type: integer}
                        fit: {type: number}
                        importance: {type: object, additionalProperties: {type: number}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/capacity:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getCapacity
      summary: What it holds, and what it waits for
      responses:
        "200":
          description: Unless `is_live`, only `waits`, `waiting` and `cost` are known
          content: {application/json: {schema: {$ref: "#/components/schemas/Capacity"}}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/stop:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: stop
      summary: Stop one trial, or with none the run
      requestBody: {$ref: "#/components/requestBodies/Trial"}
      responses:
        "200":
          description: It has begun to stop
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/set:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: set
      summary: Change the budget or the limits
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [settings]
              additionalProperties: false
              properties:
                settings:
                  type: object
                  minProperties: 1
                  propertyNames: {enum: [parallel, trials, time, cost, target, retries, trial_timeout, grace, wait_timeout]}
                  additionalProperties: {type: [string, number]}
      responses:
        "200":
          description: The change is stored
          content:
            application/json:
              schema:
                type: object
                required: [parallel, reason]
                properties: {parallel: {type: integer}, reason: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/drain:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: drainGpus
      summary: Start no more trials on these GPUs
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [gpus]
              additionalProperties: false
              properties:
                gpus: {type: string, examples: ["0-3"]}
                now: {type: boolean, description: Stop the trials there; they wait and run again}
      responses:
        "200": {$ref: "#/components/responses/Gpus"}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/add:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: addGpus
      summary: Let it use these GPUs
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [gpus], additionalProperties: false, properties: {gpus: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Gpus"}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/rerun:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: rerun
      summary: Run one trial again, or with none all that failed
      requestBody: {$ref: "#/components/requestBodies/Trial"}
      responses:
        "200":
          description: Those that wait again
          content:
            application/json:
              schema:
                type: object
                required: [trials]
                properties: {trials: {type: array, items: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
  /experiments/{name}/queue:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: queue
      summary: Try a point next
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [params]
              additionalProperties: false
              properties:
                params: {type: object, additionalProperties: {type: [string, number, boolean, "null"]}}
      responses:
        "200":
          description: Its trial
          content:
            application/json:
              schema: {type: object, required: [trial], properties: {trial: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The token in the link that `besom ui` prints}
  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: integer, minimum: 1}}
  requestBodies:
    Trial:
      content:
        application/json:
          schema: {type: object, additionalProperties: false, properties: {trial: {type: integer, minimum: 1}}}
  responses:
    Error:
      description: What went wrong, and the fix
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
    Trials:
      description: The trials
      content:
        application/json:
          schema:
            type: object
            required: [trials]
            properties: {trials: {type: array, items: {$ref: "#/components/schemas/Trial"}}}
    Gpus:
      description: Those GPUs, as they now are
      content:
        application/json:
          schema:
            type: object
            required: [gpus]
            properties: {gpus: {type: array, items: {$ref: "#/components/schemas/Gpu"}}}
  schemas:
    Number: {type: [number, "null"]}
    Text: {type: [string, "null"]}
    Attempt:
      type: object
      required: [started, ended, gpus, host]
      properties:
        started: {$ref: "#/components/schemas/Number"}
        ended: {$ref: "#/components/schemas/Number"}
        gpus: {type: array, items: {type: string}}
        host: {$ref: "#/components/schemas/Text"}
    Trial:
      allOf: [{$ref: "#/components/schemas/Attempt"}]
      required: [id, state, params, value, metrics, reports, attempts, error, peak_memory, peak_gpu_memory, earlier_attempts]
      properties:
        id: {type: integer}
        state: {enum: [waiting, starting, running, stopping, paused, done, pruned, failed, cancelled]}
        params: {type: object}
        value: {$ref: "#/components/schemas/Number"}
        values: {type: object, additionalProperties: {$ref: "#/components/schemas/Number"}}
        point: {type: integer, description: Shared by the repeats of one point}
        repeats: {type: integer, description: So many trials have `value` as their mean}
        schedule: {type: array, items: {type: object, required: [trial, until_step, params]}}
        metrics: {type: object}
        reports: {type: integer}
        attempts: {type: integer}
        earlier_attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        error: {$ref: "#/components/schemas/Text"}
        peak_memory: {$ref: "#/components/schemas/Number"}
        peak_gpu_memory: {$ref: "#/components/schemas/Number"}
    Experiment:
      type: object
      required: [name, state, note, objectives, budget, search, stopping, seed, trials, created, elapsed, cost, best, folder, host, pid, remote]
      properties:
        name: {type: string}
        state: {enum: [running, finished, stopped, interrupted, failed, crashed]}
        note: {$ref: "#/components/schemas/Text"}
        objectives: {type: object, additionalProperties: {enum: [minimize, maximize]}}
        budget: {type: object, additionalProperties: {$ref: "#/components/schemas/Number"}}
        search: {type: string}
        stopping: {type: string}
        seed: {type: integer}
        trials: {type: object, description: The count in each state, additionalProperties: {type: integer}}
        created: {type: number}
        elapsed: {type: number}
        cost: {$ref: "#/components/schemas/Number"}
        best: {oneOf: [{$ref: "#/components/schemas/Trial"}, {type: "null"}]}
        folder: {type: string}
        host: {$ref: "#/components/schemas/Text"}
        pid: {type: [integer, "null"]}
        remote: {type: [object, "null"], required: [name, status, reason]}
    Setup:
      allOf: [{$ref: "#/components/schemas/Experiment"}]
      required: [parameters, settings, file]
      properties:
        parameters: {type: array, items: {$ref: "#/components/schemas/Parameter"}}
        settings: {type: object, additionalProperties: {$ref: "#/components/schemas/Text"}}
        file: {type: string}
    Parameter:
      type: object
      required: [name, kind, conditional]
      properties:
        name: {type: string}
        kind: {enum: [float, int, choice, switch, constant]}
        conditional: {type: boolean}
        low: {type: number}
        high: {type: number}
        step: {$ref: "#/components/schemas/Number"}
        log: {type: boolean}
        choices: {type: array}
        ordered: {type: boolean}
    Gpu:
      type: object
      required: [id, uuid, model, state, memory_total, memory_free, trials, others]
      properties:
        id: {type: string}
        uuid: {type: string}
        model: {type: string}
        state: {enum: [free, in use, draining, drained, taken, lost, left out, hidden]}
        memory_total: {type: integer}
        memory_free: {type: integer}
        trials: {type: array, items: {type: integer}}
        others: {$ref: "#/components/schemas/Text"}
    Capacity:
      type: object
      required: [is_live, trouble, parallel, reason, gpus, waits, waiting, quotas, machines, cost, price_per_hour]
      properties:
        is_live: {type: boolean}
        trouble: {$ref: "#/components/schemas/Text"}
        parallel: {type: [integer, "null"]}
        reason: {$ref: "#/components/schemas/Text"}
        gpus: {type: array, items: {$ref: "#/components/schemas/Gpu"}}
        waits: {type: array, items: {type: object, required: [trial, reason, remedy]}}
        waiting: {type: integer}
        quotas: {type: array, items: {type: object, required: [name, limit, ours]}}
        machines: {type: array, items: {type: object, required: [id, type, state, price_per_hour]}}
        cost: {$ref: "#/components/schemas/Number"}
        price_per_hour: {$ref: "#/components/schemas/Number"}
