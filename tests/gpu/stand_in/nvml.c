/* Stands in for libnvidia-ml.so.1: one busy T4 at its rated power. Layouts and names are those of nvml.h. */
#include <string.h>

typedef struct { unsigned version; unsigned long long total, reserved, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Utilization;
typedef struct { unsigned pid; unsigned long long time; unsigned sm, memory, encoder, decoder; } Share;
enum { SUCCESS = 0, INSUFFICIENT_SIZE = 7, VERSION_MISMATCH = 25 };

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { *device = (void *)1; return SUCCESS; }
int nvmlDeviceGetUUID(void *device, char *text, unsigned size) { strcpy(text, "GPU-stand-in"); return SUCCESS; }
int nvmlDeviceGetName(void *device, char *text, unsigned size) { strcpy(text, "Tesla T4"); return SUCCESS; }
int nvmlDeviceGetMaxClockInfo(void *device, int clock, unsigned *mhz) { *mhz = 1590; return SUCCESS; }
int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *mhz) { *mhz = 1005; return SUCCESS; }
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { *milliwatts = 69500; return SUCCESS; }
int nvmlDeviceGetEnforcedPowerLimit(void *device, unsigned *milliwatts) { *milliwatts = 70000; return SUCCESS; }
int nvmlDeviceGetPowerManagementDefaultLimit(void *device, unsigned *milliwatts) { *milliwatts = 70000; return SUCCESS; }
int nvmlDeviceGetCurrentClocksEventReasons(void *device, unsigned long long *bits) { *bits = 4; return SUCCESS; }
int nvmlDeviceGetUtilizationRates(void *device, Utilization *rates) { rates->gpu = 97; return SUCCESS; }

int nvmlDeviceGetMemoryInfo_v2(void *device, Memory *memory) {
  memory->reserved = 400 << 20, memory->used = 1000 << 20;
  return memory->version == (sizeof(Memory) | 2 << 24) ? SUCCESS : VERSION_MISMATCH;
}

int nvmlDeviceGetProcessUtilization(void *device, Share *shares, unsigned *count, unsigned long long since) {
  *count = 1;
  if (!shares) return INSUFFICIENT_SIZE;
  /* No process before the run; then one, under a PID of the host's. */
  *shares = (Share){.pid = since ? 4190001 : 0, .time = since + 1, .sm = 96};
  return SUCCESS;
}
