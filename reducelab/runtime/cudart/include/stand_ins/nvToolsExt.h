// In place of NVTX's header. Its marks do nothing unless a profiler is attached.
#pragma once

inline int nvtxRangePushA(const char *) { return -1; }
inline int nvtxRangePush(const char *) { return -1; }
inline int nvtxRangePop() { return -1; }
inline void nvtxMarkA(const char *) {}
