// In place of the header of that name in NVIDIA's samples: a stopwatch, in milliseconds.
// It reads the modelled clock, as events do. The host's own would time the simulator.
#pragma once

#include <cuda_runtime.h>

class StopWatchInterface {
    cudaEvent_t started, now;
    float total = 0;
    int runs = 0;
    bool running = false;

   public:
    StopWatchInterface() { cudaEventCreate(&started), cudaEventCreate(&now); }
    void start() { cudaEventRecord(started), running = true; }
    void stop() { total = getTime(), running = false, ++runs; }
    void reset() { cudaEventRecord(started), total = runs = 0; }
    float getAverageTime() { return runs ? total / runs : 0; }
    float getTime() {
        float lap = 0;
        if (running) {
            cudaEventRecord(now), cudaEventSynchronize(now);
            cudaEventElapsedTime(&lap, started, now);
        }
        return total + lap;
    }
};

typedef StopWatchInterface **StopWatchHandle;
inline bool sdkCreateTimer(StopWatchHandle watch) { return (*watch = new StopWatchInterface); }
inline bool sdkDeleteTimer(StopWatchHandle watch) { return delete *watch, !(*watch = nullptr); }
inline bool sdkStartTimer(StopWatchHandle watch) { return *watch && ((*watch)->start(), true); }
inline bool sdkStopTimer(StopWatchHandle watch) { return *watch && ((*watch)->stop(), true); }
inline bool sdkResetTimer(StopWatchHandle watch) { return *watch && ((*watch)->reset(), true); }
inline float sdkGetTimerValue(StopWatchHandle watch) { return *watch ? (*watch)->getTime() : 0; }
inline float sdkGetAverageTimerValue(StopWatchHandle watch) {
    return *watch ? (*watch)->getAverageTime() : 0;
}
