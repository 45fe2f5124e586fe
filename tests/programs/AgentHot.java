/** Spends nearly all of its time on the line that is marked. */
public class AgentHot {
    static long crunch(long x) {
        for (int i = 0; i < 1_000_000; i++) x = x * 6364136223846793005L + (x >>> 7); // hot
        return x;
    }

    public static void main(String[] arguments) {
        long x = 1;
        for (int round = 0; round < 600; round++) x = crunch(x);
        System.out.println(x);
    }
}
