// A stand-in for libcuda with one H100, whose memory is the host's. It runs no kernel, so it shows
// nothing about outputs. It lets the real DSL take the paths that it takes on a GPU.
//
// STAND_IN_VERSION is the CUDA version, such as 12080. STAND_IN_INIT and STAND_IN_LAUNCH are the
// statuses that cuInit and every launch return. STAND_IN_LOG names a file that gets a line for each.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_CONTEXT = 201, LAUNCH_FAILED = 719, NOT_SUPPORTED = 801, SYSTEM_NOT_READY = 802 };
enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_MEMORY_OPTIN = 97 };

static void *current_context;
static int is_active;

static int setting(const char *name, int otherwise) {
    const char *value = getenv(name);
    return value ? atoi(value) : otherwise;
}

static int logged(const char *call, int status) {
    const char *path = getenv("STAND_IN_LOG"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s %s\n", call, visible ? visible : "-");
        fclose(log);
    }
    return status;
}

int cuInit(unsigned flags) { return logged("cuInit", setting("STAND_IN_INIT", 0)); }
int cuLaunchKernel() { return logged("launch", setting("STAND_IN_LAUNCH", 0)); }
int cuLaunchKernelEx() { return cuLaunchKernel(); }

// These write one result through their first argument.
#define ANSWER(function, type, value) \
    int function(type *result) { *result = (type)(value); return 0; }
ANSWER(cuDriverGetVersion, int, setting("STAND_IN_VERSION", 12080))
ANSWER(cuDeviceGetCount, int, 1)
ANSWER(cuDeviceGet, int, 0)
ANSWER(cuDeviceTotalMem_v2, size_t, 80ul << 30)
ANSWER(cuCtxGetCurrent, void *, current_context)
ANSWER(cuModuleLoadData, void *, 32)
ANSWER(cuLibraryLoadData, void *, 32)
ANSWER(cuModuleGetFunction, void *, 48)
ANSWER(cuLibraryGetKernel, void *, 48)
ANSWER(cuKernelGetFunction, void *, 48)

#define SUCCEED(function) int function() { return 0; }
SUCCEED(cuCtxSynchronize)
SUCCEED(cuFuncSetAttribute)
SUCCEED(cuKernelSetAttribute)
SUCCEED(cuModuleUnload)
SUCCEED(cuLibraryUnload)

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "NVIDIA H100 80GB HBM3");
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
        case MAJOR: *value = 9; break;
        case MINOR: *value = 0; break;
        case MULTIPROCESSORS: *value = 132; break;
        case SHARED_MEMORY_OPTIN: *value = 232448; break;
        default: *value = 1;
    }
    return 0;
}

int cuCtxSetCurrent(void *context) {
    current_context = context;
    return 0;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return current_context ? 0 : INVALID_CONTEXT;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    *flags = 0;
    *active = is_active;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    *context = (void *)16;
    is_active = 1;
    return 0;
}

int cuMemcpyDtoH_v2(void *target, const void *source, size_t size) {
    memcpy(target, source, size);
    return 0;
}

int cuGetErrorName(int status, const char **name) {
    switch (status) {
        case LAUNCH_FAILED: *name = "CUDA_ERROR_LAUNCH_FAILED"; break;
        case SYSTEM_NOT_READY: *name = "CUDA_ERROR_SYSTEM_NOT_READY"; break;
        default: *name = "CUDA_ERROR_NOT_SUPPORTED";
    }
    return 0;
}

int cuGetErrorString(int status, const char **text) { return cuGetErrorName(status, text); }

static int unsupported(void) { return NOT_SUPPORTED; }

// cuda-bindings finds every function through this one, by its name without the version.
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags,
                        int *status) {
    Dl_info own;
    dladdr((void *)unsupported, &own);
    void *library = dlopen(own.dli_fname, RTLD_NOW);
    char versioned[200];
    snprintf(versioned, sizeof versioned, "%s_v2", name);
    *function = dlsym(library, versioned);
    if (!*function) *function = dlsym(library, name);
    if (!*function) *function = (void *)unsupported;
    if (status) *status = 0;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, unsigned long flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}
