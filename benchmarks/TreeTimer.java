import com.yahoo.labs.samoa.instances.Instance;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import moa.classifiers.trees.HoeffdingAdaptiveTree;
import moa.core.Utils;
import moa.streams.ArffFileStream;

/** Prints the accuracy and the rows a second of MOA's tree, on rows that are already in memory. */
public class TreeTimer {
    public static void main(String[] arguments) {
        var stream = new ArffFileStream(arguments[0], -1);
        stream.prepareForUse();
        var rows = new ArrayList<Instance>();
        while (stream.hasMoreInstances()) rows.add(stream.nextInstance().getData());
        var clock = ManagementFactory.getThreadMXBean();
        long right = 0, fastest = Long.MAX_VALUE;
        for (int pass = 0; pass < Integer.parseInt(arguments[1]); pass++) {
            var tree = new HoeffdingAdaptiveTree();
            tree.prepareForUse();
            tree.setModelContext(stream.getHeader());
            right = 0;
            long started = clock.getCurrentThreadCpuTime();
            for (Instance row : rows) {
                if (Utils.maxIndex(tree.getVotesForInstance(row)) == (int) row.classValue()) right++;
                tree.trainOnInstance(row);
            }
            fastest = Math.min(fastest, clock.getCurrentThreadCpuTime() - started);
        }
        System.out.println((double) right / rows.size() + " " + rows.size() * 1e9 / fastest);
    }
}
