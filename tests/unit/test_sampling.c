/* When samples are taken: steal time, and the periods of timers and counters. */
#include "bpf/sources/steal_time.h"
#include "daemon/base/clock.h"
#include "daemon/sources/perf_event/periods.h"
#include "tests/support/unit.h"

#define MICROSECOND UINT64_C(1000)
#define SCHEDULER_TICK (4 * MILLISECOND)

/* A CPU that runs and pauses in turn, for random times with these means. */
struct host {
	uint64_t run, pause;
	bool pauses_are_steal; /* or else the task runs with interrupts off */
	uint64_t period;
	uint64_t idle, wake_up; /* after each pause; the second is steal time of the idle CPU */
};

static uint64_t random_time(unsigned short seed[3], uint64_t mean)
{
	return 1 + (uint64_t)(erand48(seed) * 2 * (double)mean);
}

/*
 * Stores how many ticks are kept and how many arrive, each as a fraction of the number that the CPU
 * time should give.
 */
static void host_simulate(const struct host *host, double *kept, double *arrived)
{
	unsigned short seed[3] = { 1, 2, 3 };
	struct steal_state state = { 0 };
	uint64_t now = 0, expiry = host->period, stolen = 0, reported = 0, next_report = 0;
	uint64_t unseen = 0, slept = 0;

	*kept = *arrived = 0;
	while (expiry < 20000 * host->period) {
		for (uint64_t end = now + random_time(seed, host->run); now < end;) {
			if (expiry <= now) {
				*arrived += 1;
				*kept += !tick_was_stolen(&state, reported,
							  take_replacing(unseen, 0), now - expiry,
							  host->period);
				expiry += ((now - expiry) / host->period + 1) * host->period;
			}
			if (next_report <= now) {
				reported = stolen;
				next_report = now - now % SCHEDULER_TICK + SCHEDULER_TICK;
			}
			now = expiry < next_report ? expiry : next_report;
			now = now < end ? now : end;
		}

		uint64_t pause = random_time(seed, host->pause);

		now += pause;
		stolen += host->pauses_are_steal ? pause : 0;
		if (!host->idle || expiry <= now || erand48(seed) < 0.5)
			continue;

		uint64_t idle = random_time(seed, host->idle);
		uint64_t wake_up = random_time(seed, host->wake_up);

		now += idle + wake_up;
		slept += idle;
		reported = stolen += wake_up;
		for (; expiry <= now; expiry += host->period)
			unseen++;
	}

	double due = (double)(now - stolen - slept) / (double)host->period;

	*kept /= due;
	*arrived /= due;
}

static void steal_time_gives_no_samples(UNUSED_STATE)
{
	const struct host hosts[] = {
		{ 2 * MILLISECOND, MILLISECOND, true, .period = 20 * MILLISECOND },
		{ 2 * MILLISECOND, MILLISECOND, true, .period = 2 * MILLISECOND },
		{ 10 * MILLISECOND, 5 * MILLISECOND, true, .period = 20 * MILLISECOND },
		{ MILLISECOND, 400 * MICROSECOND, true, .period = 400 * MICROSECOND },
		{ 2 * MILLISECOND, MILLISECOND, true, 2 * MILLISECOND, 5 * MILLISECOND,
		  MILLISECOND },
	};

	for_each_case(host, hosts)
	{
		double kept, arrived;

		host_simulate(host, &kept, &arrived);
		assert_true(arrived > 1.2);
		assert_float_equal(kept, 1, 0.04);
	}
}

static void ticks_that_waited_for_interrupts_are_samples(UNUSED_STATE)
{
	double kept, arrived;

	host_simulate(
		&(struct host){ MILLISECOND, 200 * MICROSECOND, false, .period = 2 * MILLISECOND },
		&kept, &arrived);
	assert_true(kept == arrived);
	assert_float_equal(kept, 1, 0.01);
}

static void steal_time_of_an_idle_cpu_drops_few_ticks(UNUSED_STATE)
{
	double kept, arrived;

	host_simulate(&(struct host){ MILLISECOND, 200 * MICROSECOND, false, 2 * MILLISECOND,
				      20 * MILLISECOND, 500 * MICROSECOND },
		      &kept, &arrived);
	assert_float_equal(kept, arrived, 0.04);
}

static void steal_time_from_before_the_recording_drops_nothing(UNUSED_STATE)
{
	struct steal_state steal = { 0 };

	for (int tick = 0; tick < 10; tick++)
		assert_false(
			tick_was_stolen(&steal, 60 * SECOND, 0, MILLISECOND, 10 * MILLISECOND));
}

static void timers_give_the_rate_and_reach_every_part_of_a_loop(UNUSED_STATE)
{
	const uint64_t period = 10 * MILLISECOND, loops[] = { period / 2, period, 2 * period };

	for (int draw = 0; draw < 200; draw++) {
		uint64_t periods[TIMERS_PER_CPU];

		timer_periods_choose(period, periods);
		assert_float_equal((double)period / (double)periods[0] +
					   (double)period / (double)periods[1],
				   1, 1e-6);
		for (uint32_t timer = 0; timer < TIMERS_PER_CPU; timer++) {
			assert_int_equal(timer_index(periods[timer], period), timer);
			for_each_case(loop, loops)
			{
				int in_first_quarter = 0;

				for (uint64_t tick = 0; tick < 200; tick++)
					in_first_quarter +=
						tick * periods[timer] % *loop < *loop / 4;
				assert_in_range(in_first_quarter, 42, 58);
			}
		}
	}
}

static void a_counters_period_shares_no_factor_with_a_loop(UNUSED_STATE)
{
	const uint64_t wanted[] = { 100, 4096, 1000000, INT64_MAX };

	assert_int_equal(counter_period_choose(1), 1);
	for_each_case(period, wanted)
	{
		uint64_t chosen = counter_period_choose(*period);

		assert_in_range(chosen, *period - *period / 16, *period);
		for (uint64_t factor = 2; factor < 90; factor++)
			assert_int_not_equal(chosen % factor, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steal_time_gives_no_samples),
		cmocka_unit_test(ticks_that_waited_for_interrupts_are_samples),
		cmocka_unit_test(steal_time_of_an_idle_cpu_drops_few_ticks),
		cmocka_unit_test(steal_time_from_before_the_recording_drops_nothing),
		cmocka_unit_test(timers_give_the_rate_and_reach_every_part_of_a_loop),
		cmocka_unit_test(a_counters_period_shares_no_factor_with_a_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
