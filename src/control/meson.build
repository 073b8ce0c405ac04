control_uses = [store]
control = declare_dependency(
  dependencies: control_uses,
  link_with: static_library('control', 'control.c', 'request_form.c', dependencies: control_uses))
