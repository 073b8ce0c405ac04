libevent_http = dependency('libevent_extra')
test('http', executable('test-http', 'test_http.c',
  dependencies: [net, libevent_http], build_by_default: false))

# For tests/e2e/test_aws.py, which runs after these.
aws_call = executable('aws-call', 'aws_call.c', dependencies: net, build_by_default: false)
foreach name : ['calls', 'credentials', 'settings']
  test('aws-' + name, executable('test-aws-' + name, 'test_aws_' + name + '.c', 'aws_rig.c',
    dependencies: [net, libevent_http], build_by_default: false), depends: aws_call, timeout: 300)
endforeach
