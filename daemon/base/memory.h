/*
 * Allocation, scoped clean-up and growing arrays.
 *
 * Running out of memory ends the program. Every size that comes from outside is checked against a
 * limit before it is allocated, so a failed allocation is never an input error that a caller could
 * handle.
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* unwind/ depends on nothing in daemon/, so it defines this macro too. */
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* Returns @pointer, the result of an allocation. Ends the program if it is NULL. */
void *allocated(void *pointer) __attribute__((returns_nonnull));

#define new_array(type, count) ((type *)allocated(calloc((count) ?: 1, sizeof(type))))
#define new_object(type) new_array(type, 1)

char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

static inline void pointer_drop(void *pointer)
{
	free(*(void **)pointer);
}

static inline void fd_drop(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void file_drop(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void dir_drop(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

/* Calls @drop with the address of the variable when that goes out of scope. */
#define scoped(drop) __attribute__((cleanup(drop)))
#define scoped_free scoped(pointer_drop)
#define scoped_fd scoped(fd_drop) int

/* Yields the value of @variable, and leaves @empty in it. This moves a value out of its scope. */
#define take_replacing(variable, empty)                                                            \
	({                                                                                         \
		typeof(variable) taken_ = (variable);                                              \
		(variable) = (empty);                                                              \
		taken_;                                                                            \
	})
#define take(pointer) take_replacing(pointer, NULL)
#define take_fd(fd) take_replacing(fd, -1)

/* A growing array, which is empty when zeroed. `items` comes first so that scoped_free works. */
#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Returns @items, reallocated if necessary to have room for @wanted of them. */
void *items_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
	__attribute__((returns_nonnull));

/* Adds @more uninitialised items, and yields a pointer to the first of them. */
#define array_extend(array, more)                                                                  \
	({                                                                                         \
		size_t old_count_ = (array)->count;                                                \
		(array)->count += (more);                                                          \
		(array)->items = items_reserve((array)->items, &(array)->capacity, (array)->count, \
					       sizeof(typeof(*(array)->items)));                   \
		&(array)->items[old_count_];                                                       \
	})

/* The value is computed first, so it may come from the array itself. */
#define array_append(array, ...)                                                                   \
	({                                                                                         \
		typeof(*(array)->items) appended_ = (__VA_ARGS__);                                 \
		*array_extend(array, 1) = appended_;                                               \
	})

#define array_insert(array, index, ...)                                                            \
	({                                                                                         \
		size_t index_ = (index), later_ = (array)->count - index_;                         \
		array_extend(array, 1);                                                            \
		memmove((array)->items + index_ + 1, (array)->items + index_,                      \
			later_ * sizeof(typeof(*(array)->items)));                                 \
		(array)->items[index_] = (__VA_ARGS__);                                            \
	})

#define array_for_each(item, array)                                                                \
	for (typeof(*(array)->items) *item = (array)->items;                                       \
	     item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                                 \
	((array)->count                                                                            \
		 ? qsort((array)->items, (array)->count, sizeof(typeof(*(array)->items)), compare) \
		 : (void)0)

/*
 * A binary search. Yields the first value of the variable @i below @count for which @condition
 * holds, or else @count. The condition must also hold for all later values.
 */
#define first_index_where(i, count, condition)                                                     \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		for (size_t left_ = (count); left_; left_ /= 2) {                                  \
			size_t i = low_ + left_ / 2;                                               \
			/* A branch here would be mispredicted half of the time. */                \
			low_ += (left_ - left_ / 2) & -(size_t) !(condition);                      \
		}                                                                                  \
		low_;                                                                              \
	})

/* Yields -1, 0 or 1, as a comparison function for sorting must. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
