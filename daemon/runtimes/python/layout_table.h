/*
 * scripts/python-layouts made this file from CPython's headers; do not edit it. Each column is one
 * build. The numbers are the same for x86-64 and arm64. Only layout.c includes this file.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/abi.h"

#define BUILD_COUNT 8
#define FIELD(name) offsetof(struct python_layout, name)

struct layout_row {
	size_t field;
	uint16_t values[BUILD_COUNT];
};

/* clang-format off */
/* The last two are the offset of tp_basicsize, and its value in PyCode_Type. */
static const uint16_t minors[]          = {    9,   10,   11,   12,   13,   13,   14,   14 };
static const uint16_t free_threaded[]   = {    0,    0,    0,    0,    0,    1,    0,    1 };
static const uint16_t type_basic_size[] = {   32,   32,   32,   32,   32,   48,   32,   48 };
static const uint16_t code_basic_size[] = {  176,  176,  184,  192,  200,  216,  208,  232 };

static const struct layout_row offsets[] = {
	/*                                 3.9  3.10  3.11  3.12  3.13 3.13t  3.14 3.14t */
	{ FIELD(runtime_interpreters),  {   32,   32,   40,   40,  632,  632,  808,  808 } },
	{ FIELD(interpreter_next),      {    0,    0,    0,    0, 7264, 7264, 7272, 7272 } },
	{ FIELD(interpreter_threads),   {    8,    8,   16,   72, 7344, 7344, 7344, 7344 } },
	{ FIELD(thread_next),           {    8,    8,    8,    8,    8,    8,    8,    8 } },
	{ FIELD(thread_id),             {  176,  176,  152,  136,  152,  152,  152,  152 } },
	{ FIELD(thread_frame),          {   24,   24,    0,    0,   72,   72,   72,   72 } },
	{ FIELD(thread_cframe),         {    0,   48,   56,   56,    0,    0,    0,    0 } },
	{ FIELD(cframe_frame),          {    0,    0,    8,    0,    0,    0,    0,    0 } },
	{ FIELD(cframe_previous),       {    0,    8,   16,    8,    0,    0,    0,    0 } },
	{ FIELD(frame_size),            {  108,  100,   70,   71,   71,   71,   75,   79 } },
	{ FIELD(frame_previous),        {   24,   24,   48,    8,    8,    8,    8,    8 } },
	{ FIELD(frame_code),            {   32,   32,   32,    0,    0,    0,    0,    0 } },
	{ FIELD(frame_position),        {  104,   96,   56,   56,   56,   56,   56,   56 } },
	{ FIELD(frame_owner),           {    0,    0,   69,   70,   70,   70,   74,   78 } },
	{ FIELD(frame_is_entry),        {    0,    0,   68,    0,    0,    0,    0,    0 } },
	{ FIELD(frame_copy),            {    0,    0,    0,    0,    0,    0,    0,   72 } },
	{ FIELD(object_type),           {    8,    8,    8,    8,    8,   24,    8,   24 } },
	{ FIELD(object_size),           {   16,   16,   16,   16,   16,   32,   16,   32 } },
	{ FIELD(type_name),             {   24,   24,   24,   24,   24,   40,   24,   40 } },
	{ FIELD(code_size),             {  128,  128,  172,  180,  188,  204,  196,  232 } },
	{ FIELD(code_name),             {  112,  112,  128,  128,  128,  144,  128,  144 } },
	{ FIELD(code_file),             {  104,  104,  112,  112,  112,  128,  112,  128 } },
	{ FIELD(code_lines),            {  120,  120,  136,  136,  136,  152,  136,  152 } },
	{ FIELD(code_first_line),       {   40,   40,   72,   68,   68,   84,   68,   84 } },
	{ FIELD(code_version),          {    0,    0,    0,   92,   92,  108,   92,  108 } },
	{ FIELD(code_first_traceable),  {    0,    0,  168,  176,  184,  200,  192,  208 } },
	{ FIELD(code_copies),           {    0,    0,    0,    0,    0,    0,    0,  224 } },
	{ FIELD(code_bytecode),         {    0,    0,  184,  192,  200,  216,  208,  232 } },
	{ FIELD(copies_entries),        {    0,    0,    0,    0,    0,    0,    0,    8 } },
	{ FIELD(string_length),         {   16,   16,   16,   16,   16,   32,   16,   32 } },
	{ FIELD(string_hash),           {   24,   24,   24,   24,   24,   40,   24,   40 } },
	{ FIELD(string_state),          {   32,   32,   32,   32,   32,   48,   32,   48 } },
	{ FIELD(string_ascii_text),     {   48,   48,   48,   40,   40,   56,   40,   56 } },
	{ FIELD(string_compact_text),   {   72,   72,   72,   56,   56,   72,   56,   72 } },
	{ FIELD(bytes_data),            {   32,   32,   32,   32,   32,   48,   32,   48 } },
	{ FIELD(string_kind_shift),     {    2,    2,    2,    2,    2,    2,    2,    8 } },
};

/* These two tables say where in _Py_DebugOffsets each offset is, or hold 0 if it is not there. */
static const struct layout_row taken_offsets[] = {
	/*                                 3.9  3.10  3.11  3.12  3.13 3.13t  3.14 3.14t */
	{ FIELD(runtime_interpreters),  {    0,    0,    0,    0,   40,   40,   40,   40 } },
	{ FIELD(interpreter_next),      {    0,    0,    0,    0,   64,   64,   64,   64 } },
	{ FIELD(interpreter_threads),   {    0,    0,    0,    0,   72,   72,   72,   72 } },
	{ FIELD(thread_next),           {    0,    0,    0,    0,  168,  168,  192,  192 } },
	{ FIELD(thread_id),             {    0,    0,    0,    0,  192,  192,  216,  216 } },
	{ FIELD(thread_frame),          {    0,    0,    0,    0,  184,  184,  208,  208 } },
};

static const struct layout_row checked_offsets[] = {
	/*                                 3.9  3.10  3.11  3.12  3.13 3.13t  3.14 3.14t */
	{ FIELD(frame_previous),        {    0,    0,    0,    0,  232,  232,  256,  256 } },
	{ FIELD(frame_code),            {    0,    0,    0,    0,  240,  240,  264,  264 } },
	{ FIELD(frame_position),        {    0,    0,    0,    0,  248,  248,  272,  272 } },
	{ FIELD(frame_owner),           {    0,    0,    0,    0,  264,  264,  288,  288 } },
	{ FIELD(frame_copy),            {    0,    0,    0,    0,    0,    0,    0,  304 } },
	{ FIELD(object_type),           {    0,    0,    0,    0,  360,  360,  408,  408 } },
	{ FIELD(object_size),           {    0,    0,    0,    0,  520,  520,  600,  600 } },
	{ FIELD(type_name),             {    0,    0,    0,    0,  376,  376,  424,  424 } },
	{ FIELD(code_name),             {    0,    0,    0,    0,  296,  296,  336,  336 } },
	{ FIELD(code_file),             {    0,    0,    0,    0,  280,  280,  320,  320 } },
	{ FIELD(code_lines),            {    0,    0,    0,    0,  304,  304,  344,  344 } },
	{ FIELD(code_first_line),       {    0,    0,    0,    0,  312,  312,  352,  352 } },
	{ FIELD(code_copies),           {    0,    0,    0,    0,    0,    0,    0,  392 } },
	{ FIELD(code_bytecode),         {    0,    0,    0,    0,  344,  344,  384,  384 } },
	{ FIELD(string_length),         {    0,    0,    0,    0,  552,  552,  632,  632 } },
	{ FIELD(string_state),          {    0,    0,    0,    0,  544,  544,  624,  624 } },
	{ FIELD(string_ascii_text),     {    0,    0,    0,    0,  560,  560,  640,  640 } },
	{ FIELD(bytes_data),            {    0,    0,    0,    0,  528,  528,  608,  608 } },
};
/* clang-format on */
