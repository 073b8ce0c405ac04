# What would reach beyond the process, or the target's own folder, is replaced at link time.
replaced = []
foreach name : [
  'fopen', 'openat64', 'g_file_get_contents', 'g_file_set_contents_full', 'socket', 'g_get_real_time',
  'http_can_sign', 'http_cancel', 'http_client_free', 'http_client_identify', 'http_client_new',
  'http_send', 'errand_cancel', 'errand_start', 'g_find_program_in_path', 'g_spawn_sync',
  'crew_push', 'evhttp_send_reply', 'outpost_ask', 'scaler_say', 'service_reply',
]
  replaced += '-Wl,--wrap=' + name
endforeach

harness = declare_dependency(
  sources: files('answers.c', 'calls.c', 'clouds.c', 'clusters.c', 'engines.c', 'experiments.c',
    'fuzz.c', 'harness.c', 'host.c', 'lessons.c', 'mutate.c', 'replies.c', 'requests.c',
    'sandbox.c', 'scaler.c', 'specs.c', 'streams.c'),
  compile_args: ['-Wno-unused-parameter',
    '-DSEEDS_FOLDER="@0@"'.format(meson.current_source_dir() / 'seeds')],
  link_with: static_library('commands', objects: besom.extract_all_objects(recursive: false),
    build_by_default: false),
  link_args: [replaced, '-Wl,-z,muldefs'], # besom's own main comes second, and is passed over
  dependencies: web)

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz-guided', 'guided.c', dependencies: harness, link_args: '-fsanitize=fuzzer')
else
  quick = executable('fuzz-quick', 'quick.c', dependencies: harness, build_by_default: false)
  # As many inputs as take about a second under the sanitizers.
  foreach target, count : {
    'ranges': 1500, 'expressions': 1200, 'experiments': 800, 'metrics': 1500, 'events': 3000,
    'clusters': 1000, 'requests': 600, 'replies': 600, 'host': 1000,
  }
    test('fuzz-' + target, quick, args: [target, count.to_string()], timeout: 300)
  endforeach
endif
