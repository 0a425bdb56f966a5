/* The mock's Objective-C runtime, with strings and errors. */
#include "mock_objects.h"

#include "base/memory.h"
#include <stdio.h>

mock_settings mock;
void *_NSConcreteStackBlock[32];

static mock_list autoreleased;
static size_t open_pools;

void mock_abort(const char *where, const char *condition) {
    fprintf(stderr, "mock Metal: %s needs %s\n", where, condition);
    abort();
}

void mock_add(mock_list *list, void *item) {
    REQUIRE(tks_grow_array((void *)&list->items, &list->capacity, list->count + 1, sizeof item));
    list->items[list->count++] = item;
}

static uint32_t place_of(const mock_list *list, const void *item) {
    uint32_t at = 0;
    while (at < list->count && list->items[at] != item)
        at++;
    return at;
}

bool mock_has(const mock_list *list, const void *item) {
    return place_of(list, item) < list->count;
}

void mock_remove(mock_list *list, const void *item) {
    uint32_t at = place_of(list, item);
    REQUIRE(at < list->count);
    for (list->count--; at < list->count; at++)
        list->items[at] = list->items[at + 1];
}

void *mock_new(const mock_class *class, void *device) {
    mock_object *object = calloc(1, class->bytes);
    *object = (mock_object){class, 1, mock_retain(device)};
    mock.objects++;
    return object;
}

void *mock_retain(void *object) {
    if (object)
        ((mock_object *)object)->references++;
    return object;
}

void mock_release(void *object) {
    mock_object *self = object;
    if (!self || --self->references)
        return;
    if (self->class->finish)
        self->class->finish(self);
    mock_release(self->device);
    mock.objects--;
    free(self);
}

void *mock_autorelease(void *object) {
    REQUIRE(open_pools > 0);
    mock_add(&autoreleased, object);
    return object;
}

void *mock_as(const mock_class *class, void *object) {
    if (!object || ((mock_object *)object)->class != class)
        mock_abort("an argument", class->name);
    return object;
}

void *objc_autoreleasePoolPush(void) {
    open_pools++;
    return WORD(autoreleased.count);
}

void objc_autoreleasePoolPop(void *pool) {
    while (autoreleased.count > (uintptr_t)pool)
        mock_release(autoreleased.items[--autoreleased.count]);
    open_pools--;
}

/* ---- Strings, which also serve as errors ---- */

typedef struct string {
    mock_object base;
    char *text;
} string;

METHOD(utf8, string) {
    return self->text;
}

METHOD(append, string) {
    return mock_string(self->text, mock_text(a));
}

METHOD(describe, string) {
    return mock_string(self->text, "");
}

static void finish_string(void *self) {
    free(((string *)self)->text);
}

static const mock_class string_class = {
    "NSString", sizeof(string),
    (const mock_entry[]){{"UTF8String", utf8}, {"stringByAppendingString:", append}, {0}},
    finish_string};

static const mock_class error_class = {
    "NSError", sizeof(string), (const mock_entry[]){{"localizedDescription", describe}, {0}},
    finish_string};

void *mock_string(const char *first, const char *second) {
    string *made = mock_new(&string_class, NULL);
    size_t bytes = strlen(first) + strlen(second) + 1;
    made->text = malloc(bytes);
    snprintf(made->text, bytes, "%s%s", first, second);
    return mock_autorelease(made);
}

void *mock_error(const char *reason) {
    string *made = mock_string(reason, "");
    made->base.class = &error_class;
    return made;
}

const char *mock_text(void *object) {
    return ((string *)mock_as(&string_class, object))->text;
}

/* ---- Classes and messages ---- */

typedef struct class_object {
    mock_object base;
    const mock_class *makes;
} class_object;

METHOD(make, class_object) {
    return mock_new(self->makes, NULL);
}

METHOD(make_string, class_object) {
    REQUIRE(self->makes == &string_class);
    return mock_string(a, "");
}

tks_object objc_getClass(const char *name) {
    static const mock_entry methods[] = {
        {"new", make}, {"stringWithUTF8String:", make_string}, {0}};
    static const mock_class meta = {"a class", .methods = methods};
    static const mock_class descriptor = {"MTLResidencySetDescriptor",
                                          .bytes = sizeof(mock_object)};
    static const mock_class listener = {"MTLSharedEventListener", .bytes = sizeof(mock_object)};
    static class_object classes[] = {{{&meta, 1, NULL}, &string_class},
                                     {{&meta, 1, NULL}, &mock_options_class},
                                     {{&meta, 1, NULL}, &descriptor},
                                     {{&meta, 1, NULL}, &listener}};
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (!strcmp(classes[i].makes->name, name))
            return mock.failing && !strcmp(mock.failing, name) ? NULL : &classes[i];
    mock_abort(name, "a mock");
}

const void *sel_registerName(const char *name) {
    return name;
}

static tks_object receive(tks_object object, const void *selector, uintptr_t a, uintptr_t b,
                          uintptr_t c) {
    mock_object *self = object;
    if (!self)
        return NULL;
    for (const mock_entry *entry = self->class->methods; entry && entry->selector; entry++)
        if (!strcmp(entry->selector, selector))
            return mock.failing && !strcmp(mock.failing, selector)
                       ? NULL
                       : entry->method(self, WORD(a), WORD(b), WORD(c));
    if (!strcmp(selector, "retain"))
        return mock_retain(self);
    if (!strcmp(selector, "device") && self->device)
        return self->device;
    if (strcmp(selector, "release") != 0)
        mock_abort(self->class->name, selector);
    mock_release(self);
    return NULL;
}

tks_objc_method objc_msg_lookup(tks_object object, const void *selector) {
    (void)object;
    return strcmp(selector, "dispatchThreadgroups:threadsPerThreadgroup:") != 0
               ? (tks_objc_method)receive
               : (tks_objc_method)mock_dispatch_threadgroups;
}
