lessons_uses = [search, store]
lessons = declare_dependency(
  dependencies: lessons_uses,
  link_with: static_library('lessons', 'columns.c', 'lessons.c', 'sheet.c',
    dependencies: lessons_uses))
