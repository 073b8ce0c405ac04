# libcurl's headers alone: libcurl.c loads the library.
net_uses = [base, libevent, cc.find_library('dl', required: false),
  dependency('libcurl', version: '>= 7.77').partial_dependency(compile_args: true).as_system()]
net = declare_dependency(
  dependencies: net_uses,
  link_with: static_library('net', 'authorities.c', 'http.c', 'libcurl.c', dependencies: net_uses))
