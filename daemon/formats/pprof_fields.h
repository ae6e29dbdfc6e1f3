#pragma once

/* The fields of Profile. Those of the other messages appear as numbers: see profile.proto. */
enum {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING,
	DROP_FRAMES,
	KEEP_FRAMES,
	TIME,
	DURATION,
	PERIOD_TYPE,
	PERIOD,
	COMMENT,
	DEFAULT_SAMPLE_TYPE,
	DOC_URL,
	FIELD_COUNT,
};

/* Our own field of Function. Its number is far from pprof's, and other readers skip it. */
enum {
	FUNCTION_DEFINED_IN = 31
};
