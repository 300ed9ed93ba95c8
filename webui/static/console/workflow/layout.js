// Where the steps and the arrows go: from the top down, as dagre arranges them.

import { Graph, layout } from "../../vendor/dagre/dagre.js";

export const BOX = { width: 188, height: 54 };
const MARGIN = { x: 44, y: 32 };
const GAP = { nodesep: 24, edgesep: 14, ranksep: 44 };
// Dagre's time grows with the rows that arrows cross. Past this many, the longest go round instead.
const MOST_CROSSINGS = 1200;
const BEND = 48;
const TIP = 5;

/** `arrows` are pairs of indexes. Gives the centre of each step, and the path of each arrow. */
export function arrange(count, arrows) {
  const graph = new Graph().setGraph({ ...GAP, marginx: MARGIN.x, marginy: MARGIN.y, ranker: "tight-tree" });
  for (let index = 0; index < count; index++) graph.setNode(String(index), { ...BOX });
  // Reversed, as dagre then keeps siblings in the order of the text.
  for (const [from, to] of routable(count, arrows).reverse()) graph.setEdge(String(from), String(to), {});
  if (count) layout(graph);
  const centres = Array.from({ length: count }, (_, index) => graph.node(String(index)));
  const paths = arrows.map(([from, to]) => {
    const route = graph.edge(String(from), String(to));
    return route ? through(centres[from], route.points, centres[to]) : around(centres[from], centres[to]);
  });
  const { width = 0, height = 0 } = graph.graph();
  return { centres, paths, width, height };
}

/** Without the arrows that close a cycle, so that to make one moves no step. */
function routable(count, arrows) {
  const outgoing = Map.groupBy(arrows, ([from]) => from);
  const [seen, order] = [new Set(), []];
  function visit(step) {
    if (seen.has(step)) return;
    seen.add(step);
    for (const [, to] of outgoing.get(step) ?? []) visit(to);
    order.unshift(step);
  }
  for (let step = 0; step < count; step++) visit(step);

  const place = new Map(order.map((step, index) => [step, index]));
  const forward = order.flatMap((step) => outgoing.get(step) ?? []).filter(([from, to]) => place.get(from) < place.get(to));
  const row = Array(count).fill(0);
  for (const [from, to] of forward) row[to] = Math.max(row[to], row[from] + 1);

  const crossings = ([from, to]) => row[to] - row[from] - 1;
  let room = MOST_CROSSINGS;
  const shortestFirst = forward.sort((one, other) => crossings(one) - crossings(other));
  const kept = new Set(shortestFirst.filter((arrow) => (room -= crossings(arrow)) >= 0));
  return arrows.filter((arrow) => kept.has(arrow));
}

export function curve(from, to) {
  const middle = (from.y + to.y) / 2;
  return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
}

/** Dagre gives a point at each end, in each gap between rows, and in each row that is crossed. */
function through(from, points, to) {
  const half = BOX.height / 2;
  let at = { x: from.x, y: from.y + half };
  let path = `M${at.x} ${at.y}`;
  for (const { x, y } of points.slice(1, -1).filter((_, index) => index % 2)) {
    path += `${curve(at, { x, y: y - half })}v${BOX.height}`;
    at = { x, y: y + half };
  }
  const end = { x: to.x, y: to.y - half - TIP - 2 };
  return `${path}${curve(at, end)}v${TIP}m-4 -${TIP}l4 ${TIP}l4 -${TIP}`;
}

function around(from, to) {
  const [x1, x2] = [from.x + BOX.width / 2, to.x + BOX.width / 2 + TIP + 2];
  const [y1, y2, far] = [from.y + 10, to.y - 10, Math.max(x1, x2) + BEND];
  return `M${x1} ${y1}C${far} ${y1} ${far} ${y2} ${x2 + TIP} ${y2}h-${TIP}m${TIP} -4l-${TIP} 4l${TIP} 4`;
}
