sources += files(
  'effect.c',
  'exercise.c',
  'ftrace.c',
  'overhead.c',
  'trial.c',
)
