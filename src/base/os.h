/* Threads, locks, the clock, random bytes and paths, in one form for every operating system.
 * In WebAssembly no thread can start, and the locks do nothing. */
#ifndef TKS_BASE_OS_H
#define TKS_BASE_OS_H

#include <stdio.h>
#include <toksieve/toksieve.h>

/* Assigning TKS_MUTEX_INIT or TKS_CONDVAR_INIT makes one ready. Neither needs freeing. */
#ifdef _WIN32
typedef void *tks_mutex;   /* an SRWLOCK, without windows.h and its macros */
typedef void *tks_condvar; /* a CONDITION_VARIABLE */
typedef struct tks_os_thread {
    void *handle, *argument;
    void *(*run)(void *);
} tks_os_thread;
#define TKS_MUTEX_INIT NULL
#define TKS_CONDVAR_INIT NULL
#define TKS_PATH_SEPARATOR "\\"
#else
#include <pthread.h>
typedef pthread_mutex_t tks_mutex;
typedef pthread_cond_t tks_condvar;
typedef pthread_t tks_os_thread;
#define TKS_MUTEX_INIT ((tks_mutex)PTHREAD_MUTEX_INITIALIZER)
#define TKS_CONDVAR_INIT ((tks_condvar)PTHREAD_COND_INITIALIZER)
#define TKS_PATH_SEPARATOR "/"
#endif

void tks_mutex_lock(tks_mutex *mutex);
bool tks_mutex_try_lock(tks_mutex *mutex);
void tks_mutex_unlock(tks_mutex *mutex);

/* Either wait may end early for no reason. */
void tks_condvar_wait(tks_condvar *condvar, tks_mutex *mutex);
void tks_condvar_wait_for(tks_condvar *condvar, tks_mutex *mutex, uint32_t milliseconds);
void tks_condvar_signal(tks_condvar *condvar);
void tks_condvar_broadcast(tks_condvar *condvar);

/* The thread takes no signals, which are the host program's. `*thread` stays in place until it is
 * joined. */
enum { TKS_THREAD_STACK_BYTES = 1 << 20 };
tks_status tks_thread_start(tks_os_thread *thread, void *(*run)(void *), void *argument,
                            tks_error *error);
void tks_thread_join(const tks_os_thread *thread);

void tks_yield(void);
void tks_sleep_nanoseconds(uint32_t nanoseconds); /* under a second */
uint64_t tks_monotonic_nanoseconds(void);

/* Positive, and different in the child of a fork. */
int32_t tks_process_id(void);

/* At most 256 bytes. False if the system gives none. */
bool tks_system_random(void *bytes, size_t count);

/* Paths are UTF-8 on Windows too. The size of a pipe is UINT64_MAX. NULL with errno. */
FILE *tks_open_for_reading(const char *path, uint64_t *size);
bool tks_path_exists(const char *path);
bool tks_path_is_folder(const char *path);
void tks_describe_errno(char *text, size_t size);

#endif
