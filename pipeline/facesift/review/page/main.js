// The page's state, and what keys and clicks do to it. A place is an index into the columns.

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = JSON.parse($("data").textContent);
const { scored, ranks, unscored } = await unpack($("packed").textContent);
const marks = new Marks(data.dest, draw);
const state = { sampling: false, queue: [], at: 0, lowest: null, heat: false, unsaved: false };

const videoAt = (place) =>
  Object.fromEntries(Object.entries(scored).map(([name, column]) => [name, column[place]]));
const markAt = (place) => marks.of(scored.uri[place], scored.version[place]);
const peaks = scored.peak_score.map((peak, place) => peak ?? scored.score[place]);
const values = () => ($("by").value === "peak" ? peaks : scored.score);

const FILTERS = {
  all: () => true,
  flagged: (place) => scored.flagged[place],
  unmarked: (place) => !markAt(place),
  fake: (place) => markAt(place)?.label === "fake",
  real: (place) => markAt(place)?.label === "real",
  partial: (place) => scored.partial[place],
};

function rankedQueue() {
  const [rank, value] = [ranks[$("by").value], values()];
  return matching(scored.uri, [...rank.keys()], $("search").value)
    .filter(FILTERS[$("only").value])
    .filter((place) => state.lowest === null || value[place] >= state.lowest)
    .sort((one, other) => rank[one] - rank[other]);
}

function refill() {
  state.queue = state.sampling ? data.sample : rankedQueue();
  // The sample goes on where the reviewer left it.
  state.at = state.sampling ? Math.max(0, data.sample.findIndex(FILTERS.unmarked)) : 0;
  $("filters").hidden = state.sampling;
  $("sample-advice").hidden = !state.sampling;
  $("show-ranked").ariaPressed = String(!state.sampling);
  $("show-sample").ariaPressed = String(state.sampling);
  $("range").hidden = state.lowest === null;
  $("range").textContent = `${state.lowest} and up ✕`;

  const by = $("by").value;
  const threshold = data.threshold?.by === by ? data.threshold.at : null;
  $("measure").textContent = by === "peak" ? "peak score" : "mean score";
  $("histogram").replaceChildren(...histogram(data.histograms[by], threshold, state.lowest, setLowest));
  draw();
}

function setLowest(lowest) {
  Object.assign(state, { lowest, sampling: false });
  refill();
}

function draw() {
  const { queue, at, sampling } = state;
  const first = at - (at % PAGE);
  const rows = queue.slice(first, first + PAGE).map((place, offset) =>
    videoRow({
      video: videoAt(place),
      number: sampling ? first + offset + 1 : ranks[$("by").value][place],
      value: sampling ? null : values()[place],
      mark: markAt(place),
      chosen: first + offset === at,
      onclick: () => {
        choose(first + offset);
        $("detail").scrollIntoView({ block: "nearest" });
      },
    }),
  );
  $("videos").replaceChildren(...rows);
  keepInView($("videos"), rows[at - first]);
  pager($("videos-pager"), first, queue.length, choose);
  drawDetail(queue[at]);
  drawProgress();
}

// Not scrollIntoView, which would move the whole page too.
function keepInView(list, row) {
  if (!row) return;
  const lowest = row.offsetTop + 2 * row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), row.offsetTop);
}

function drawDetail(place) {
  if (place === undefined) {
    $("detail").replaceChildren(make("p", { className: "quiet" }, "No video to show."));
    return;
  }
  const buttons = () => [...$("detail").querySelectorAll("button")];
  const focused = document.activeElement.className;
  $("detail").replaceChildren(
    ...detailPanel({
      video: videoAt(place),
      detail: data.details[place],
      mark: markAt(place),
      blind: state.sampling,
      heat: state.heat,
      actions,
    }),
  );
  buttons().find((button) => button.className === focused)?.focus({ preventScroll: true });
}

function drawProgress() {
  const all = marks.all;
  const reals = all.filter((mark) => mark.drawn === "random" && mark.label === "real").length;
  const random = data.sample.length ? `, ${thousands(reals)} random real` : "";
  const warning = marks.kept ? "" : " (this browser will not keep them)";
  $("progress").textContent = `${thousands(all.length)} marked${random}${warning}`;
  $("download").disabled = !all.length;
}

function choose(at) {
  state.at = Math.max(0, Math.min(at, state.queue.length - 1));
  draw();
}

// A sampled video that was marked for its rank counts as random once the reviewer has come that
// far in the sample. Any sooner would add high scores to it, and never would take them away.
function passedInSample() {
  let end = state.at + 1;
  while (end < data.sample.length && markAt(data.sample[end])) end++;
  return data.sample.slice(0, end).map(markAt).filter(Boolean);
}

const actions = {
  move: (step) => choose(state.at + step),
  mark(label) {
    const place = state.queue[state.at];
    const drawn = markAt(place)?.drawn ?? "rank";
    marks.set([{ uri: scored.uri[place], version: scored.version[place], label, drawn }]);
    if (state.sampling) marks.set(passedInSample().map((mark) => ({ ...mark, drawn: "random" })));
    state.unsaved = true;
    actions.move(1);
  },
  unmark() {
    marks.clear(scored.uri[state.queue[state.at]]);
    draw();
  },
  toggleHeat() {
    state.heat = !state.heat;
    draw();
  },
};

const KEYS = {
  j: () => actions.move(1),
  k: () => actions.move(-1),
  arrowright: () => actions.move(1),
  arrowleft: () => actions.move(-1),
  r: () => actions.mark("real"),
  f: () => actions.mark("fake"),
  u: actions.unmark,
  h: actions.toggleHeat,
  "/": () => $("search").select(),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (event.target.matches("input")) {
    if (key === "enter" || key === "escape") event.target.blur();
    return;
  }
  if (!Object.hasOwn(KEYS, key) || (!state.queue.length && key !== "/")) return;
  event.preventDefault();
  // A key held down must not label videos that nobody saw.
  if (event.repeat && (key === "r" || key === "f")) return;
  KEYS[key]();
  $("detail").scrollIntoView({ block: "nearest" });
});
addEventListener("beforeunload", (event) => {
  if (state.unsaved && !marks.kept) event.preventDefault();
});

$("download").onclick = () => {
  marks.download();
  state.unsaved = false;
};
for (const [id, sampling] of [["show-ranked", false], ["show-sample", true]]) {
  $(id).onclick = () => {
    state.sampling = sampling;
    refill();
  };
}
$("range").onclick = () => setLowest(null);
$("search").oninput = $("only").oninput = $("by").oninput = refill;
$("by").value = data.by;
refill();
listUnscored(unscored);
document.body.classList.add("ready");
