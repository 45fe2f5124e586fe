// Shop [ROUNDS]: hot recursion, interfaces, allocation and sorting. Prints its pid.
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;

public class Shop {
    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static int checkout() {
        List<String> items = new ArrayList<>();
        for (int i = 0; i < 10000; i++)
            items.add(Integer.toString(i * 7919 % 10000));
        Collections.sort(items);
        return fib(31) + new HashSet<>(items).size();
    }

    public static void main(String[] arguments) {
        int rounds = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 20;
        while (rounds > 0 && checkout() > 0)
            rounds--;
        System.out.println(ProcessHandle.current().pid());
    }
}
