/* Stands in for an exported controller.h, and passes each step to the command in $STREAM, such as `hjb online ...
   --stream`. It needs rig.h. */
#include <unistd.h>

FILE* fdopen(int descriptor, const char* mode); /* POSIX has it, but strict C99 hides it */

typedef struct {
  FILE *to, *from;
} controller_memory;

static void start_command(controller_memory* memory) {
  int lines[2], answers[2];
  if (pipe(lines) != 0 || pipe(answers) != 0) exit(1);
  if (fork() == 0) {
    dup2(lines[0], STDIN_FILENO);
    dup2(answers[1], STDOUT_FILENO);
    close(lines[1]);
    execl("/bin/sh", "sh", "-c", getenv("STREAM"), (char*)0);
    _exit(1);
  }
  close(answers[1]);
  memory->to = fdopen(lines[1], "w");
  memory->from = fdopen(answers[0], "r");
}

static void controller_step(controller_memory* memory, const double* y, const double* setpoints, double* u) {
  if (!memory->to) start_command(memory);
  for (int i = 0; i < SIGNALS; ++i) fprintf(memory->to, "%.17g ", y[i]);
  for (int i = 0; i < SIGNALS; ++i)
    if (TRACKED[i]) fprintf(memory->to, "%.17g ", *setpoints++);
  fputc('\n', memory->to);
  fflush(memory->to);
  for (int j = 0; j < INPUTS; ++j)
    if (fscanf(memory->from, "%lf", u + j) != 1) exit(1);
}
