executable('cache', 'cache.c', dependencies: dependency('threads'))
foreach name : ['many_threads', 'read_cost', 'regions']
  executable(
    name,
    f'@name@.c',
    dependencies: libhotwait,
    link_args: static ? ['-static'] : [],
    override_options: unsanitized,
  )
endforeach
