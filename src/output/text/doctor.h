/* A diagnosis, for people and for scripts. */
#ifndef OUTPUT_TEXT_DOCTOR_H
#define OUTPUT_TEXT_DOCTOR_H

#include "base/error.h"
#include "run/machine/doctor.h"

void diagnosis_print(FILE *stream, const struct diagnosis *diagnosis);
struct error *diagnosis_print_json(FILE *stream, const struct diagnosis *diagnosis);

#endif
