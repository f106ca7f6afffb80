/* Finds or makes the state of a pipeline, and of a thread's share in it. */
#include "halide.h"

/* A site is worth timing if it takes this long for each load or store of the threshold. */
enum { NS_PER_THRESHOLD_UNIT = 30 };

/* The module's slot exists by now: an image records only if halide_start() has succeeded. */
static Pipeline **pipeline_bucket(uint64_t id) {
    HalideState *state = module_find(HALIDE_MODULE_ID)->state;
    return &state->pipelines[hash_of(id, PIPELINE_BUCKETS)];
}

static Pipeline *pipeline_search(uint64_t id) {
    Pipeline *pipeline = LOAD_ACQUIRE(*pipeline_bucket(id));
    while (pipeline && pipeline->id != id) {
        pipeline = pipeline->next;
    }
    return pipeline;
}

/* The reader finds what it stands for by this name. Needs the lock. */
static Frame *site_frame_create(uint64_t id, uint32_t site) {
    char buffer[KEY_CAPACITY];
    Text name = TEXT_IN(buffer);
    text_add_number(&name, id);
    text_add_char(&name, ' ');
    text_add_number(&name, site);
    Frame *frame = frame_create_named(HALIDE_MODULE, buffer);
    if (frame) {
        frame->flags = FRAME_COUNTED;
        module_own_region(module_find(HALIDE_MODULE_ID), frame);
    }
    return frame;
}

/* Needs the lock. */
static Pipeline *pipeline_create(const HalideRun *run) {
    const char *description = (const char *)run->description;
    uint32_t layout[HALIDE_LAYOUT_SIZE];
    const char *parents = halide_read_layout(description, layout);
    Pipeline *pipeline =
        allocate(PROCESS_ALLOCATOR,
                 sizeof(Pipeline) + layout[HALIDE_SITE_COUNT] * sizeof(pipeline->sites[0]));
    if (!pipeline ||
        !(pipeline->description = allocate(PROCESS_ALLOCATOR, length_of(description) + 1))) {
        return NULL;
    }
    pipeline->id = run->id;
    memcpy(pipeline->layout, layout, sizeof(layout));
    memcpy(pipeline->description, description, length_of(description));
    pipeline->sample_period = ticks_from_ns(PROCESS->file.header->sample_period);
    if (PROCESS->mode != MODE_EXACT) {
        pipeline->shortest_timed =
            ticks_from_ns((uint64_t)layout[HALIDE_THRESHOLD] * NS_PER_THRESHOLD_UNIT);
    }
    for (uint32_t site = 0; site < layout[HALIDE_SITE_COUNT]; site++) {
        parents = halide_read_number(parents, &pipeline->sites[site].parent);
        if (!(pipeline->sites[site].frame = site_frame_create(run->id, site))) {
            return NULL;
        }
    }
    Pipeline **bucket = pipeline_bucket(run->id);
    pipeline->next = *bucket;
    STORE_RELEASE(*bucket, pipeline);
    return pipeline;
}

static Pipeline *pipeline_of(const HalideRun *run) {
    Pipeline *pipeline = pipeline_search(run->id);
    if (!pipeline) {
        SignalMask mask = lock();
        pipeline = pipeline_search(run->id);
        pipeline = pipeline ? pipeline : pipeline_create(run);
        unlock(mask);
    }
    return pipeline;
}

/* Needs the lock. */
static void *halide_record_append(char tag, const void *head, size_t head_size, const char *text,
                                  size_t tail_size) {
    char *data = module_record_begin(HALIDE_MODULE, TAG_SIZE + head_size + tail_size);
    if (!data) {
        return NULL;
    }
    *data = tag;
    memcpy(data + TAG_SIZE, head, head_size);
    memcpy(data + TAG_SIZE + head_size, text, text ? tail_size : 0);
    module_record_commit(HALIDE_MODULE, data);
    return data + TAG_SIZE;
}

/* Needs the lock. */
static Context *context_create(Thread *thread, Pipeline *pipeline, Node *root) {
    if (pipeline->recorded_in != PROCESS->generation + 1) {
        pipeline->recorded_in = PROCESS->generation + 1;
        halide_record_append(TAG_PIPELINE, &pipeline->id, sizeof(pipeline->id),
                             pipeline->description, length_of(pipeline->description));
    }
    Context *context =
        allocate(PROCESS_ALLOCATOR,
                 sizeof(Context) + pipeline->layout[HALIDE_SITE_COUNT] * sizeof(SiteState));
    if (!context) {
        return NULL;
    }
    uint64_t link = PROCESS->file.header->started_ns * (uint64_t)PROCESS->pid + (uintptr_t)root;
    ContextRecord facts = {pipeline->id, link, thread->tree.id, root->index};
    context->record = halide_record_append(TAG_CONTEXT, &facts, sizeof(facts), NULL,
                                           pipeline->layout[HALIDE_WORD_COUNT] * sizeof(uint64_t));
    context->pipeline = pipeline;
    context->thread = thread;
    context->generation = PROCESS->generation;
    context->sites[0].node = root;
    return context->record ? context : NULL;
}

/* `root` is the pipeline's own node. Null if memory ran out, as for all that follows. */
static Context *context_at(Thread *thread, Pipeline *pipeline, Node *root) {
    Context *context = root ? edge_find(thread, root, pipeline) : NULL;
    if (root && !context) {
        SignalMask mask = lock();
        context = context_create(thread, pipeline, root);
        unlock(mask);
        if (context) {
            edge_add(thread, root, pipeline, context);
        }
    }
    return context;
}

/* A forked child keeps its thread's state, but the contexts that it inherits are its parent's. */
static bool is_own(const Context *context, const Thread *thread) {
    return context->thread == thread && context->generation == PROCESS->generation;
}

/* For a thread of the pool: its context under the same call path as another thread's. */
static Context *context_beside(Thread *thread, Context *other) {
    Context *context = is_own(other, thread) ? other : edge_find(thread, other, NULL);
    if (!context) {
        context = context_at(thread, other->pipeline, tree_copy_path(thread, other->sites[0].node));
        if (context) {
            edge_add(thread, other, NULL, context);
        }
    }
    return context;
}

static Node *site_node(Context *context, uint32_t site) {
    SiteState *state = &context->sites[site];
    if (!state->node) {
        const Pipeline *pipeline = context->pipeline;
        Node *parent = site_node(context, pipeline->sites[site].parent);
        state->node =
            parent ? tree_child(context->thread, parent, pipeline->sites[site].frame) : NULL;
    }
    return state->node;
}

/* For the sampler: the site that the pipeline's code says it is in, timed or not. Null if a loop
 * may be running without marks; then they stay on until the next hook. */
static Node *marked_node(const Activation *activation, bool is_sample) {
    if (is_sample && activation->row[HALIDE_UNMARKED_WORD]) {
        activation->row[HALIDE_UNMARKED_WORD] = 0;
        return NULL;
    }
    return site_node(activation->context, (uint32_t)activation->row[HALIDE_MARK_WORD]);
}
