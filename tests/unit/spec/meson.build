foreach name : ['space', 'load', 'mistakes', 'render', 'round_trip', 'formula', 'needs',
                'conditions', 'use', 'sagemaker', 'cluster']
  test('spec-' + name, executable('test-spec-' + name, 'test_@0@.c'.format(name), 'loading.c',
    dependencies: spec, build_by_default: false))
endforeach
