import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.List;
import moa.cluster.Cluster;
import moa.clusterers.clustree.ClusTree;

/**
 * Labels and learns every point with MOA's ClusTree, and prints the CPU seconds of its best pass.
 * Arguments: the number of features and the window. Standard input: little-endian doubles.
 *
 * ClusTree has no predict, so a point takes the nearest micro-cluster as of the last window.
 * Only this thread is counted, which leaves out the JVM's compiler and garbage collector.
 */
public class ClusTreeRun {
    static long checksum;

    public static void main(String[] arguments) throws Exception {
        int width = Integer.parseInt(arguments[0]), window = Integer.parseInt(arguments[1]);
        DoubleBuffer values = ByteBuffer.wrap(System.in.readAllBytes()).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer();
        List<Attribute> attributes = new ArrayList<>();
        for (int feature = 0; feature < width; feature++) attributes.add(new Attribute("x" + feature));
        Instances header = new Instances("points", attributes, 0);
        List<Instance> points = new ArrayList<>();
        while (values.hasRemaining()) {
            double[] row = new double[width];
            values.get(row);
            Instance point = new DenseInstance(1.0, row);
            point.setDataset(header);
            points.add(point);
        }
        long best = Long.MAX_VALUE;
        for (int pass = 0; pass < 3; pass++) {
            long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            run(points, window);
            best = Math.min(best, ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start);
        }
        System.out.println(best / 1e9);
    }

    static void run(List<Instance> points, int window) {
        ClusTree tree = new ClusTree();
        tree.prepareForUse();
        List<double[]> centres = new ArrayList<>();
        int seen = 0;
        for (Instance point : points) {
            checksum += nearest(centres, point.toDoubleArray());
            tree.trainOnInstance(point);
            if (++seen % window == 0) {
                centres.clear();
                for (Cluster cluster : tree.getMicroClusteringResult().getClustering()) centres.add(cluster.getCenter());
            }
        }
    }

    static int nearest(List<double[]> centres, double[] point) {
        int best = -1;
        double least = Double.MAX_VALUE;
        for (int index = 0; index < centres.size(); index++) {
            double[] centre = centres.get(index);
            double distance = 0;
            for (int feature = 0; feature < point.length; feature++) {
                distance += (point[feature] - centre[feature]) * (point[feature] - centre[feature]);
            }
            if (distance < least) {
                least = distance;
                best = index;
            }
        }
        return best;
    }
}
