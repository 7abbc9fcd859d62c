// Counts the program's looks at the time. A loop that waits for the clock then changes something
// in every turn, and is not taken for an endless one. They are weak, so the program's own win.

#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long looks;

static int look(clockid_t which, timespec *now) {
    looks = looks + 1;
    return syscall(SYS_clock_gettime, which, now);
}

extern "C" {

__attribute__((weak)) int clock_gettime(clockid_t which, timespec *now) noexcept {
    return look(which, now);
}

__attribute__((weak)) int gettimeofday(timeval *out, void *) noexcept {
    timespec now;
    look(CLOCK_REALTIME, &now);
    *out = {now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

__attribute__((weak)) time_t time(time_t *out) noexcept {
    timespec now;
    look(CLOCK_REALTIME, &now);
    return out ? *out = now.tv_sec : now.tv_sec;
}

__attribute__((weak)) clock_t clock() noexcept {
    timespec now;
    look(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * CLOCKS_PER_SEC + now.tv_nsec / (1000000000 / CLOCKS_PER_SEC);
}
}
