// Keeps the size of each block on the host's heap, so that a copy that overruns one can be caught.
// An executable's own malloc takes the place of the C library's, for `new` and std::vector too.

#include <pthread.h>
#include <search.h>

#include "forward.h"

extern "C" {
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void __libc_free(void *);
}

namespace {

const int MOST_BLOCKS = 10000;  // Beyond these, a program that builds a big list would be slowed.

struct Block {
    const char *start, *end;
};

void *blocks;
int block_count;
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
thread_local bool in_tree;  // The tree's own nodes come from malloc too.

struct TreeInUse {
    TreeInUse() { pthread_mutex_lock(&mutex), in_tree = true; }
    ~TreeInUse() { in_tree = false, pthread_mutex_unlock(&mutex); }
};

// Blocks that overlap count as equal, so any pointer into a block finds it.
int compare(const void *left, const void *right) {
    const Block *a = (const Block *)left, *b = (const Block *)right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

Block *find(const void *pointer) {
    Block byte = {(const char *)pointer, (const char *)pointer + 1};
    void *node = tfind(&byte, &blocks, compare);
    return node ? *(Block **)node : nullptr;
}

void *remember(void *pointer, size_t size) {
    if (in_tree || !pointer || !size || block_count >= MOST_BLOCKS) return pointer;
    TreeInUse lock;
    if (Block *block = (Block *)__libc_malloc(sizeof(Block))) {
        *block = {(char *)pointer, (char *)pointer + size};
        tsearch(block, &blocks, compare);
        ++block_count;
    }
    return pointer;
}

void *forget(void *pointer) {
    if (in_tree || !pointer) return pointer;
    TreeInUse lock;
    if (Block *block = find(pointer)) {
        tdelete(block, &blocks, compare);
        __libc_free(block);
        --block_count;
    }
    return pointer;
}

}  // namespace

size_t heap_room(const void *pointer) {
    TreeInUse lock;
    Block *block = find(pointer);
    return block ? block->end - (const char *)pointer : SIZE_MAX;
}

extern "C" {
void *malloc(size_t size) { return remember(__libc_malloc(size), size); }
void *calloc(size_t n, size_t size) { return remember(__libc_calloc(n, size), n * size); }
void *realloc(void *old, size_t size) { return remember(__libc_realloc(forget(old), size), size); }
void free(void *pointer) { __libc_free(forget(pointer)); }
}
