// Linked into the sanitizers' builds of programs that use MPI. Open MPI leaks a little in every
// run; this excuses what it allocated itself, and nothing else.

// Open MPI unloads its plugins as it ends, and a leak of an unloaded library cannot be named.
extern "C" int dlclose(void* /*library*/) noexcept {
  return 0;
}

// The stack of a call to vasprintf ends in the C library. This project makes no such call.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): LeakSanitizer's name.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:/mca_*.so\n"
         "leak:/libmpi.so\n"
         "leak:/libopen-pal.so\n"
         "leak:/libopen-rte.so\n"
         "leak:/libpmix.so\n"
         "leak:/libhwloc.so\n"
         "leak:/libevent\n"
         "leak:vasprintf\n";
}

// Tests compare what the command prints, so the list of suppressions used is not printed.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): likewise.
extern "C" const char* __lsan_default_options() {
  return "print_suppressions=0";
}
