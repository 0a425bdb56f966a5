/* toksieve check. Loading the job has compiled the grammar, so only the good news is left. */
#include "commands.h"
#include "show.h"

int run_check(job *self) {
    const char *kind = kind_name(self->args.kind);
    if (self->args.json) {
        job_begin_json(self, true);
        printf(", \"kind\": \"%s\"}\n", kind);
    } else {
        show_text(stdout, bytes_of(self->source_name));
        printf(": ok (%s)\n", kind);
    }
    return EXIT_YES;
}
