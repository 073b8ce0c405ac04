# libcurl's headers alone: libcurl.c loads the library.
net_uses = [base, libevent, cc.find_library('dl', required: false),
  dependency('libcurl', version: '>= 7.80').partial_dependency(compile_args: true).as_system()]
net = declare_dependency(
  dependencies: net_uses,
  link_with: static_library('net', 'authorities.c', 'http.c', 'libcurl.c', 'ray.c',
    'aws/calls.c', 'aws/credentials.c', 'aws/endpoints.c', 'aws/json.c', 'aws/pace.c',
    'aws/price.c', 'aws/profile.c', 'aws/query.c', 'aws/role.c', 'aws/s3.c', 'aws/source.c',
    'aws/verdict.c', 'aws/xml.c',
    'google/calls.c', 'google/tokens.c',
    dependencies: net_uses))
