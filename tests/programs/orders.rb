# Computes for about a millisecond in each of two places, then sleeps; prints the CPU time of each.
# orders.rb ROUNDS. The tests know the lines that are marked.
def encode(count)
  sum = 0
  sum = (sum * 31 + count) % 1000003 while (count -= 1) > 0 # hot
  sum
end

def tally(count)
  sum = 0
  sum = (sum * 17 + count) % 1000003 while (count -= 1) > 0
  sum
end

class Store
  def persist(count)
    encode(count) + 1 # call
  end
end

module Reports
  def self.report(count)
    [count].each_with_index { |n, _| tally(n) }
  end
end

def nap = sleep(0.001)

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :microsecond)

def main(rounds)
  encoding = tallying = 0
  store = Store.new
  until (rounds -= 1) < 0
    start = cpu_time
    store.persist(30000)
    middle = cpu_time
    Reports.report(15000)
    encoding += middle - start
    tallying += cpu_time - middle
    nap
  end
  puts %({"encode": #{encoding}, "tally": #{tallying}})
end

main(Integer(ARGV[0]))
