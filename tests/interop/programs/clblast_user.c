/* Adds vectors on a queue that is held up until the call has returned. Its argument is the ICD
 * loader, whose functions it looks up by name so that it needs no headers. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#define CL(type, name) ((type(*)())dlsym(loader, #name))

int CLBlastSaxpy(size_t n, float alpha, void *x, size_t x_offset, size_t x_inc, void *y,
                 size_t y_offset, size_t y_inc, void **queue, void **event);
int CLBlastClearCache(void);

int main(int count, char **words)
{
    const uint64_t any_device = 0xffffffff, read_write_and_copy = 1 | 32;
    void *loader = dlopen(words[count - 1], RTLD_NOW), *platform, *device, *event;
    if (CL(int, clGetPlatformIDs)(1, &platform, NULL)
        || CL(int, clGetDeviceIDs)(platform, any_device, 1, &device, NULL))
        return 1;
    void *context = CL(void *, clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    void *queue = CL(void *, clCreateCommandQueue)(context, device, (uint64_t)0, NULL);
    float host[] = {1, 2, 3, 10, 20, 30};
    void *buffer = CL(void *, clCreateBuffer)(context, read_write_and_copy, sizeof host, host, NULL);

    void *gate = CL(void *, clCreateUserEvent)(context, NULL);
    CL(int, clEnqueueBarrierWithWaitList)(queue, 1, &gate, NULL);
    if (CLBlastSaxpy(3, 2, buffer, 0, 1, buffer, 3, 1, &queue, &event))
        return 2;
    CL(int, clSetUserEventStatus)(gate, 0);
    if (CL(int, clWaitForEvents)(1, &event) || CL(int, clReleaseEvent)(event) || CLBlastClearCache())
        return 3;
    CL(int, clEnqueueReadBuffer)(queue, buffer, 1, (size_t)0, sizeof host, host, 0, NULL, NULL);
    printf("%g %g %g\n", host[3], host[4], host[5]);
}
