/* How cases.c reaches the Hexagon runtime: see pipeline.c. */
#pragma once

/* This is the main() of cases.c. */
int pipeline_body(void);

/* Starts the site for a call of the function `name`, and returns its number. */
int site_enter(const char *name);
void site_leave(const int *site);

/* A task that fails returns from all its sites without their exit hooks, as Halide's do. */
void task_begin(void);
void task_fail(void);
void task_finish(void);
