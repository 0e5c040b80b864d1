"""Online extremely randomised trees over a sliding window."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, large_model, noinline
from regretless.models.learn.examples import pad_array
from regretless.models.learn.splitter import Splitter, goes_right
from regretless.models.learn.window import INDEX_MASK, WINDOW_SIZE, RowWindow
from regretless.state import register
from regretless.state.fields import ArrayOf, Floats, Instance, Integer, Integers, Scratch
from regretless.vectors import fill

# The trees form three groups. Two cover the whole window, and the third covers the latest rows, to
# follow drift. Only the serial group may split on the last target, and in a regression it fits the
# residuals of the linear model.
GROUP_COUNT = 3
STATIC_GROUP, SERIAL_GROUP, RECENT_GROUP = range(GROUP_COUNT)
TREES_PER_GROUP = (4, 4, 1)
TREE_COUNT = sum(TREES_PER_GROUP)
RECENT_WINDOW_SIZE = 256
#: A node's mean is shrunk towards its parent's with each of these prior weights.
SHRINKAGES = (0.5, 10.0)
#: A tree is rebuilt after this fraction of its window's size in new rows.
REBUILD_FRACTION = 0.8
# The columns of `Forest.links` and of `Forest.nodes`. The sums of the outputs follow `WEIGHT`.
FEATURE, LEFT_CHILD = range(2)
THRESHOLD, WEIGHT, SUMS = range(3)
_MAX_DEPTH = 64


@register(
    "learn.forest",
    splitter=Instance(Splitter),
    node_capacity=Integer(1),
    links=ArrayOf(np.int32, "TREE_COUNT", "node_capacity", 2, minimum=0),
    nodes=Floats("TREE_COUNT", "node_capacity", "SUMS + splitter.output_count"),
    newest_rows=Integers("TREE_COUNT", "node_capacity"),
    previous_rows=Integers("TREE_COUNT", "node_capacity"),
    node_counts=Integers("TREE_COUNT", minimum=1, below="node_capacity + 1"),
    rebuild_rows=Floats("TREE_COUNT"),
    paths=Scratch("TREE_COUNT", "_MAX_DEPTH", dtype=np.int64),
    depths=Scratch("TREE_COUNT", dtype=np.int64),
    row_buffers=Scratch(2, "node_capacity", dtype=np.int64),
    row_ranges=Scratch("node_capacity", 2, dtype=np.int64),
    predictions=Scratch("GROUP_COUNT", "len(SHRINKAGES)", "splitter.output_count"),
    invariants=(
        "links[..., FEATURE].max() < len(splitter.importances)",
        "links[..., LEFT_CHILD].max() < max(node_capacity - 1, 1)",
    ),
)
class Forest(Part):
    """Trees that split their leaves as rows arrive, and are periodically rebuilt from the window.

    Rebuilding corrects early splits and forgets old rows. A tree has at most one node per row of
    the window, so memory is bounded.

    Attributes:
        links: Each node's feature, and its left child, which is 0 in a leaf. The right is next.
        nodes: Each node's threshold, total weight, and weighted sum of each output.
        newest_rows, previous_rows: The rows of each leaf as a linked list, newest first.
        rebuild_rows: The row count at which each tree is rebuilt next.
        paths, depths: The nodes from the root to the leaf of the row that was predicted last.
        predictions: The mean output of each group of trees at each shrinkage, for that row.
    """

    def __init__(self) -> None:
        self.splitter, self.node_capacity = Splitter(), 1
        self.links = np.zeros((TREE_COUNT, 1, 2), np.int32)
        self.nodes = np.zeros((TREE_COUNT, 1, SUMS + 1))
        self.newest_rows = np.full((TREE_COUNT, 1), -1)
        self.previous_rows = np.full((TREE_COUNT, 1), -1)
        self.node_counts = np.ones(TREE_COUNT, np.int64)
        # Staggered rebuilds spread the cost, and keep the trees diverse.
        self.rebuild_rows = 8 * (1 + REBUILD_FRACTION) ** (np.arange(TREE_COUNT) * 0.382 % 1)
        self.paths = np.zeros((TREE_COUNT, _MAX_DEPTH), np.int64)
        self.depths = np.zeros(TREE_COUNT, np.int64)
        self.resize(RowWindow())

    def resize(self, window: RowWindow) -> None:
        """Match the window's capacity, features and outputs."""
        self.splitter.resize(len(window.features), window.output_count)
        self.node_capacity = capacity = window.capacity
        self.links = pad_array(self.links, (TREE_COUNT, capacity, 2))
        self.nodes = pad_array(self.nodes, (TREE_COUNT, capacity, SUMS + window.output_count))
        self.newest_rows = pad_array(self.newest_rows, (TREE_COUNT, capacity))
        self.previous_rows = pad_array(self.previous_rows, (TREE_COUNT, capacity))
        self.row_buffers = np.zeros((2, capacity), np.int64)
        self.row_ranges = np.zeros((capacity, 2), np.int64)
        self.predictions = np.zeros((GROUP_COUNT, len(SHRINKAGES), window.output_count))

    @noinline
    @large_model
    def predict(self, window: RowWindow) -> None:
        """Write `paths`, `depths` and `predictions` for the window's loaded row."""
        self.find_leaves(window)
        fill(self.predictions.reshape(-1), 0.0)
        for tree in range(TREE_COUNT):
            group = get_group(tree)
            fine, coarse = self.predictions[group, 0], self.predictions[group, 1]
            fine_share = coarse_share = 1.0 / TREES_PER_GROUP[group]
            # Each node takes part of the remaining share, until the rest is negligible.
            for depth in range(self.depths[tree], -1, -1):
                node = self.nodes[tree, self.paths[tree, depth] & INDEX_MASK]
                if not node[WEIGHT] > 0.0:
                    continue
                is_last = depth == 0 or coarse_share < 0.01 / TREES_PER_GROUP[group]
                fine_factor = fine_share / (node[WEIGHT] + (0.0 if is_last else SHRINKAGES[0]))
                coarse_factor = coarse_share / (node[WEIGHT] + (0.0 if is_last else SHRINKAGES[1]))
                sums = node[SUMS:]
                for k in range(len(sums)):
                    fine[k] += fine_factor * sums[k]
                    coarse[k] += coarse_factor * sums[k]
                if is_last:
                    break
                fine_share, coarse_share = (
                    fine_factor * SHRINKAGES[0],
                    coarse_factor * SHRINKAGES[1],
                )

    def find_leaves(self, window: RowWindow) -> None:
        """Descend all trees level by level, so that their memory accesses overlap."""
        paths, depths, links, nodes = self.paths, self.depths, self.links, self.nodes
        row, is_categorical = window.row, window.is_categorical
        for tree in range(TREE_COUNT):
            paths[tree, 0] = depths[tree] = 0
        for depth in range(_MAX_DEPTH - 1):
            active_count = 0
            for tree in range(TREE_COUNT):
                # A tree that has reached its leaf stays there, so the loop has no branch to miss.
                node = paths[tree, depth] & INDEX_MASK
                left_child = links[tree, node, LEFT_CHILD]
                feature = links[tree, node, FEATURE] & INDEX_MASK
                threshold = nodes[tree, node, THRESHOLD]
                is_right = goes_right(row[feature], threshold, is_categorical[feature])
                paths[tree, depth + 1] = left_child + is_right if left_child else node
                depths[tree] += left_child != 0
                active_count += left_child != 0
            if not active_count:
                break

    @noinline
    def update(self, window: RowWindow) -> None:
        """Learn the window's newest row, which must be the row that was predicted last."""
        row_count = window.row_count[0]
        index = window.get_index(row_count - 1)
        label, weight = window.labels[index], window.weights[index]
        for tree in range(TREE_COUNT):
            group = get_group(tree)
            value_index = int(group == SERIAL_GROUP)
            size = RECENT_WINDOW_SIZE if group == RECENT_GROUP else WINDOW_SIZE
            oldest_row, rows = window.get_oldest_row(size), self.row_buffers[0]
            if row_count >= self.rebuild_rows[tree]:
                count = row_count - oldest_row
                for i in range(count):
                    rows[i] = oldest_row + i
                self.node_counts[tree] = 1
                self.rebuild_rows[tree] = row_count + max(REBUILD_FRACTION * count, 2.0)
                self.build_subtree(window, tree, 0, count, value_index)
                continue
            for depth in range(self.depths[tree] + 1):
                node = self.nodes[tree, self.paths[tree, depth] & INDEX_MASK]
                node[WEIGHT] += weight
                node[SUMS + label] += weight * window.values[value_index, index]
            leaf = self.paths[tree, self.depths[tree]]
            self.previous_rows[tree, index] = self.newest_rows[tree, leaf]
            self.newest_rows[tree, leaf] = row_count - 1
            if self.should_split(self.nodes[tree, leaf], label):
                count = self.collect_leaf_rows(window, tree, leaf, oldest_row)
                self.build_subtree(window, tree, leaf, count, value_index)

    def get_min_split_size(self) -> int:
        return 3 if self.splitter.output_count > 1 else 8

    def should_split(self, leaf: Array, label: int) -> bool:
        """Return whether to try to split a leaf that has just received a row of `label`."""
        if leaf[WEIGHT] < self.get_min_split_size() - 0.5:
            return False
        if self.splitter.output_count > 1:
            if leaf[SUMS + label] > leaf[WEIGHT] * (1.0 - 1e-9):
                return False
            if leaf[SUMS + label] < 3.5:
                return True
        # A large leaf has resisted earlier attempts. Rarer ones keep the cost per row constant.
        return self.splitter.draw_uniform() * leaf[WEIGHT] < 8.0

    def collect_leaf_rows(self, window: RowWindow, tree: int, leaf: int, oldest_row: int) -> int:
        """Write the leaf's row numbers to the first buffer, oldest first. Return their count."""
        rows, count = self.row_buffers[0], 0
        row, later_row = self.newest_rows[tree, leaf], window.row_count[0]
        while oldest_row <= row < later_row:
            rows[count], count = row, count + 1
            row, later_row = self.previous_rows[tree, window.get_index(row)], row
        for i in range(count // 2):
            rows[i], rows[count - 1 - i] = rows[count - 1 - i], rows[i]
        return count

    @noinline
    def build_subtree(
        self, window: RowWindow, tree: int, root: int, count: int, value_index: int
    ) -> None:
        """Grow a subtree breadth first, from the first `count` rows of the first buffer."""
        links, nodes, ranges = self.links[tree], self.nodes[tree], self.row_ranges
        first_new = node_count = self.node_counts[tree]
        node_limit = min(window.row_count[0], self.node_capacity)
        ranges[root, 0], ranges[root, 1] = 0, count
        node, next_node = root, first_new
        while node < node_count:
            start, stop = ranges[node, 0], ranges[node, 1]
            rows, feature, threshold = self.row_buffers[0, start:stop], -1, 0.0
            can_split = len(rows) >= self.get_min_split_size() and node_count + 2 <= node_limit
            if can_split and not _is_pure(window, rows, value_index):
                feature, threshold = self.splitter.find_split(window, rows, value_index)
            if feature < 0:
                self.make_leaf(window, tree, node, rows, value_index)
            else:
                middle = start + _partition(window, rows, self.row_buffers[1], feature, threshold)
                links[node, FEATURE], links[node, LEFT_CHILD] = feature, node_count
                nodes[node, THRESHOLD] = threshold
                ranges[node_count, 0], ranges[node_count, 1] = start, middle
                ranges[node_count + 1, 0], ranges[node_count + 1, 1] = middle, stop
                node_count += 2
            node, next_node = next_node, next_node + 1
        self.node_counts[tree] = node_count
        for position in range(node_count - 1, first_new - 2, -1):
            node = position if position >= first_new else root
            child = links[node, LEFT_CHILD]
            if child:
                parent, left, right = nodes[node], nodes[child], nodes[child + 1]
                for k in range(WEIGHT, len(parent)):
                    parent[k] = left[k] + right[k]

    def make_leaf(
        self, window: RowWindow, tree: int, node: int, rows: Array, value_index: int
    ) -> None:
        leaf, newest_row = self.nodes[tree, node], -1
        for k in range(len(leaf)):
            leaf[k] = 0.0
        for i in range(len(rows)):
            index = window.get_index(rows[i])
            weight = window.weights[index]
            leaf[WEIGHT] += weight
            leaf[SUMS + window.labels[index]] += weight * window.values[value_index, index]
            self.previous_rows[tree, index], newest_row = newest_row, rows[i]
        self.links[tree, node, LEFT_CHILD], self.newest_rows[tree, node] = 0, newest_row


def get_group(tree: int) -> int:
    return int(tree >= TREES_PER_GROUP[0]) + int(tree >= TREES_PER_GROUP[0] + TREES_PER_GROUP[1])


def _is_pure(window: RowWindow, rows: Array, value_index: int) -> bool:
    labels, values, first = window.labels, window.values[value_index], window.get_index(rows[0])
    for i in range(1, len(rows)):
        index = window.get_index(rows[i])
        if labels[index] != labels[first] or values[index] != values[first]:
            return False
    return True


def _partition(
    window: RowWindow, rows: Array, buffer: Array, feature: int, threshold: float
) -> int:
    """Move the rows that go left to the front, keeping both orders. Return how many there are."""
    column, is_categorical = window.features[feature], window.is_categorical[feature]
    left_count, right_count = 0, 0
    for i in range(len(rows)):
        row = rows[i]
        is_right = goes_right(column[window.get_index(row) & INDEX_MASK], threshold, is_categorical)
        rows[left_count & INDEX_MASK] = buffer[right_count & INDEX_MASK] = row
        left_count += 1 - is_right
        right_count += is_right
    for i in range(right_count):
        rows[(left_count + i) & INDEX_MASK] = buffer[i]
    return left_count
