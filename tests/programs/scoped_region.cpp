// Uses libhotwait from C++.
#include <hotwait.h>

int main()
{
	hotwait_scoped_region region("scope");
	hotwait_counters *counters = hotwait_counters_open("page-faults");
	uint64_t faults;
	bool failed = hotwait_counters_start(counters) || hotwait_counters_stop(counters, &faults);
	hotwait_counters_close(counters);
	return failed;
}
