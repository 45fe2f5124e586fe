// Work and waits with known answers. A mode prints "NAME NANOSECONDS" for what it has timed.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

public class Timed {
	static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
	static volatile long sink;

	// Small enough to be inlined, each into one caller alone.
	static long multiply(long x) { return x * 6364136223846793005L + 1; }
	static long shift(long x) { return (x ^ x >>> 7) * 31 + 1; }
	static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

	static void heavy()
	{
		long x = sink;
		for (int i = 0; i < 200000; i++) x = multiply(x) ^ i; // the heavy loop
		sink = x;
	}

	static void medium()
	{
		long x = sink;
		for (int i = 0; i < 100000; i++) x = shift(x) ^ i;
		sink = x;
	}

	static void light() { sink = fib(21); }

	static void shares(long budget)
	{
		long[] spent = new long[3];
		// In no order, since a fixed round can fall into step with the samples.
		Random order = new Random(1);
		while (spent[0] + spent[1] + spent[2] < budget) {
			int part = order.nextInt(3);
			long start = THREADS.getCurrentThreadCpuTime();
			if (part == 0) heavy();
			else if (part == 1) medium();
			else light();
			spent[part] += THREADS.getCurrentThreadCpuTime() - start;
		}
		System.out.println("heavy " + spent[0] + "\nmedium " + spent[1] + "\nlight " + spent[2]);
	}

	static void nap(int ms)
	{
		try {
			Thread.sleep(ms);
		} catch (InterruptedException e) {
			throw new IllegalStateException(e);
		}
	}

	static void compute()
	{
		for (long end = THREADS.getCurrentThreadCpuTime() + 1000000;
		     THREADS.getCurrentThreadCpuTime() < end;)
			medium();
	}

	static void naps()
	{
		for (int i = 0; i < 300; i++) {
			compute();
			nap(2);
		}
	}

	static class Ledger {}

	static final Ledger LEDGER = new Ledger();
	static final ReentrantLock LOCK = new ReentrantLock(true);
	static final AtomicLong MONITOR_WAIT = new AtomicLong(), LOCK_WAIT = new AtomicLong();

	static void keepMonitor() { nap(20); }
	static void keepLock() { nap(20); }

	static void viaMonitor()
	{
		long start = System.nanoTime();
		synchronized (LEDGER) {
			MONITOR_WAIT.addAndGet(System.nanoTime() - start);
			keepMonitor();
		}
	}

	static void viaLock()
	{
		long start = System.nanoTime();
		LOCK.lock();
		LOCK_WAIT.addAndGet(System.nanoTime() - start);
		keepLock();
		LOCK.unlock();
	}

	static void locks() throws Exception
	{
		ExecutorService idlePool = Executors.newFixedThreadPool(1);
		idlePool.submit(Timed::light).get();
		List<Thread> threads = new ArrayList<>();
		for (int i = 0; i < 6; i++) {
			Runnable turn = i < 3 ? Timed::viaMonitor : Timed::viaLock;
			threads.add(new Thread(() -> {
				for (int round = 0; round < 12; round++)
					turn.run();
			}));
		}
		threads.forEach(Thread::start);
		for (Thread thread : threads)
			thread.join();
		idlePool.shutdown();
		System.out.println("viaMonitor " + MONITOR_WAIT + "\nviaLock " + LOCK_WAIT);
	}

	static void garbage()
	{
		List<int[]> kept = new ArrayList<>();
		for (int i = 0; i < 400000; i++)
			kept.add(new int[4]);
		for (int i = 0; i < 5; i++)
			System.gc();
		sink = kept.size();
	}

	public static void main(String[] arguments) throws Exception
	{
		switch (arguments[0]) {
		case "shares": shares(1000000000L); break;
		case "naps": naps(); break;
		case "locks": locks(); break;
		case "garbage": garbage(); break;
		case "forever": System.out.println("ready"); shares(Long.MAX_VALUE); break;
		}
		// Methods can be named only while the JVM lives, and a loaded machine delays the recorder.
		nap(300);
	}
}
