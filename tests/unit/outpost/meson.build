test('parcel', executable('test-parcel', 'test_parcel.c', dependencies: outpost,
  build_by_default: false))
