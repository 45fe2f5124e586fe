executable('cache', 'cache.c', dependencies: dependency('threads'))
