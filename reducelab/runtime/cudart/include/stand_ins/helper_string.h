// In place of the header of that name in NVIDIA's samples: options such as --n=1024.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define EXIT_WAIVED 2

// What follows the option's `=`, which is empty for a bare flag. Null if it was not given.
inline const char *reducelab_option(int argc, const char **argv, const char *name) {
    size_t length = strlen(name);
    for (int i = argc - 1; i > 0; --i) {
        const char *word = argv[i] + strspn(argv[i], "-");
        if (strcspn(word, "=") == length && !strncasecmp(word, name, length))
            return word + length + (word[length] == '=');
    }
    return NULL;
}

inline bool checkCmdLineFlag(int argc, const char **argv, const char *name) {
    return reducelab_option(argc, argv, name);
}

inline int getCmdLineArgumentInt(int argc, const char **argv, const char *name) {
    const char *value = reducelab_option(argc, argv, name);
    return value ? atoi(value) : 0;
}

inline float getCmdLineArgumentFloat(int argc, const char **argv, const char *name) {
    const char *value = reducelab_option(argc, argv, name);
    return value ? atof(value) : 0;
}

inline bool getCmdLineArgumentString(int argc, const char **argv, const char *name, char **value) {
    return (*value = (char *)reducelab_option(argc, argv, name));
}
