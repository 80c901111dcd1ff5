#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

// Long enough to bridge the Python between two calls; a wake-up costs about a tenth of it.
enum { SPIN_NANOSECONDS = 500000, CHUNKS_PER_SHARE = 8 };

// The door is one word: the round's number, whether workers may still enter, and how many are inside.
// The caller waits only for workers that entered, so a worker that wakes late delays nobody.
enum { INSIDE = 0xFFFF, OPEN = 0x10000, ROUND = 0x20000 };

// Each thread starts on its own share, which keeps its data in its cache from step to step.
typedef struct {
  _Alignas(64) atomic_size_t next;
  size_t end;
} share;

static struct {
  _Alignas(64) _Atomic uint64_t door;
  uk_work_fn *work;
  void *context;
  size_t threads, chunk;
  _Alignas(64) atomic_int busy, sleepers;
  size_t workers;
  pthread_t ids[UK_MAX_THREADS];
  share shares[UK_MAX_THREADS];
} pool;

static pid_t main_thread;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;

// Yields now and then, in case the thread that it waits for needs this CPU.
static void relax(unsigned spins) {
  if (spins % 256 == 0) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void drain(size_t thread) {
  for (size_t i = 0; i < pool.threads; i++) {
    share *s = &pool.shares[(thread + i) % pool.threads];
    while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
      const size_t first = atomic_fetch_add_explicit(&s->next, pool.chunk, memory_order_relaxed);
      if (first >= s->end) break;
      pool.work(pool.context, thread, first, s->end - first < pool.chunk ? s->end : first + pool.chunk);
    }
  }
}

static int invites(uint64_t door, uint64_t last_round) {
  return (door & OPEN) && door / ROUND != last_round;
}

static void sleep_through(uint64_t round) {
  pthread_mutex_lock(&mutex);
  atomic_fetch_add(&pool.sleepers, 1);
  while (atomic_load(&pool.door) / ROUND == round) pthread_cond_wait(&opened, &mutex);
  atomic_fetch_sub(&pool.sleepers, 1);
  pthread_mutex_unlock(&mutex);
}

static void *worker(void *argument) {
  const size_t thread = (size_t)argument;
  uint64_t last_round = 0, deadline = uk_nanoseconds() + SPIN_NANOSECONDS;
  for (unsigned spins = 1;; spins++) {
    uint64_t door = atomic_load(&pool.door);
    if (!invites(door, last_round)) {
      relax(spins);
      if (spins % 64 == 0 && uk_nanoseconds() > deadline) {
        sleep_through(door / ROUND);
        deadline = uk_nanoseconds() + SPIN_NANOSECONDS;
      }
    } else if (atomic_compare_exchange_weak(&pool.door, &door, door + 1)) {
      const int wanted = thread < pool.threads;
      last_round = door / ROUND;
      if (wanted) drain(thread);
      atomic_fetch_sub(&pool.door, 1);
      deadline = wanted ? uk_nanoseconds() + SPIN_NANOSECONDS : 0;
    }
  }
  return NULL;
}

// Only the forking thread lives on in the child.
static void forget_workers(void) {
  memset(&pool, 0, sizeof pool);
  main_thread = getpid();
  pthread_mutex_init(&mutex, NULL);
  pthread_cond_init(&opened, NULL);
}

// At load, because a fork that overlapped a later registration would miss it.
__attribute__((constructor)) static void watch_forks(void) {
  main_thread = getpid();
  pthread_atfork(NULL, NULL, forget_workers);
}

static void start_workers(size_t count) {
  // Workers inherit the mask, so the program's signals go to its own threads.
  sigset_t all, before;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV), sigdelset(&all, SIGBUS), sigdelset(&all, SIGILL);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (pool.workers < count && !pthread_create(&pool.ids[pool.workers], NULL, worker, (void *)(pool.workers + 1)))
    pthread_detach(pool.ids[pool.workers++]);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

#ifdef __linux__
// Linux keeps a mask for each thread. The process's is its main thread's, as `taskset` has it,
// unless that allows fewer than the caller's. Returns 0 if the system does not say.
static int process_cpus(cpu_set_t *cpus) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own)) return 0;
  if (sched_getaffinity(main_thread, sizeof *cpus, cpus) || CPU_COUNT(cpus) < CPU_COUNT(&own)) *cpus = own;
  return CPU_COUNT(cpus);
}

// Starts workers for `wanted` threads, capped by the CPUs if asked, and returns that count. It also gives them the
// process's CPU mask: new workers inherit the caller's, and the process's may have changed since the old ones began.
static size_t muster(size_t wanted, int within_cpus) {
  static cpu_set_t given;
  cpu_set_t cpus;
  const size_t count = (size_t)process_cpus(&cpus), old = pool.workers;
  if (within_cpus && count && count < wanted) wanted = count;
  if (old < wanted - 1) start_workers(wanted - 1);
  if (!count) return wanted;
  for (size_t i = CPU_EQUAL(&cpus, &given) ? old : 0; i < pool.workers; i++)
    pthread_setaffinity_np(pool.ids[i], sizeof cpus, &cpus);
  given = cpus;
  return wanted;
}
#else
static size_t muster(size_t wanted, int within_cpus) {
  (void)within_cpus;
  if (pool.workers < wanted - 1) start_workers(wanted - 1);
  return wanted;
}
#endif

size_t uk_pool_acquire(size_t wanted, int within_cpus) {
  if (wanted < 2 || atomic_exchange(&pool.busy, 1)) return 1;
  wanted = muster(wanted < UK_MAX_THREADS ? wanted : UK_MAX_THREADS, within_cpus);
  const size_t granted = pool.workers < wanted ? pool.workers + 1 : wanted;
  if (granted == 1) uk_pool_release();
  return granted;
}

void uk_pool_release(void) { atomic_store(&pool.busy, 0); }

void uk_pool_run(uk_work_fn *work, void *context, size_t tasks, size_t threads) {
  pool.work = work, pool.context = context, pool.threads = threads;
  pool.chunk = tasks / (threads * CHUNKS_PER_SHARE) + 1;
  for (size_t t = 0; t < threads; t++) {
    atomic_store_explicit(&pool.shares[t].next, tasks * t / threads, memory_order_relaxed);
    pool.shares[t].end = tasks * (t + 1) / threads;
  }
  atomic_fetch_add(&pool.door, ROUND + OPEN);
  if (atomic_load(&pool.sleepers)) {
    pthread_mutex_lock(&mutex);
    pthread_cond_broadcast(&opened);
    pthread_mutex_unlock(&mutex);
  }
  drain(0);
  atomic_fetch_sub(&pool.door, OPEN);
  for (unsigned spins = 1; atomic_load(&pool.door) & INSIDE; spins++) relax(spins);
}
