/*
 * Claims on file names, among processes of one machine. A claim leaves nothing on the disk, needs
 * no file of that name, and ends with its process.
 */
#ifndef BASE_NAME_CLAIM_H
#define BASE_NAME_CLAIM_H

#include <stdbool.h>

/* Opens the folder of `path`, or gives -1. Closing it ends the claims that were made through it. */
int name_claim_open(const char *path);
/* False if another has claimed the name. True also where the folder allows no claims. */
bool name_claim(int folder_fd, const char *path);

#endif
