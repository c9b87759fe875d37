// The first stage of rslib's lists, for ratings with no times: see rslib/lists/signals.py.
// `own` is a list of {film, weight}, and an event is a place in regression.items.
"use strict";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (a, b) => a.reduce((total, value, n) => total + value * b[n], 0);

function makeSignals({ constants, films, regression, products, moments, labels }) {
  const { starts, pieceStarts, items, entries, penalty, scale, K } = regression;
  const zeros = () => new Float64Array(films.length);
  const ownerOf = (bounds) =>
    bounds.slice(1).flatMap((end, owner) => Array(end - bounds[owner]).fill(owner));
  const [userOf, pieceOf] = [ownerOf(starts), ownerOf(pieceStarts)];
  const eventsOf = films.map(() => []);
  items.forEach((film, event) => eventsOf[film].push(event));
  const shrunk = films.map(({ count }) => count + constants.SHRINKAGE);
  const byId = (a, b) => films[a].id - films[b].id;

  const meanLabels = labels[0].map((_, n) => sum(labels.map((row) => row[n])) / labels.length);
  const features = labels.map((row) => {
    const centred = row.map((value, n) => value - meanLabels[n]);
    return centred.map((value) => value / Math.hypot(...centred));
  });

  // strongest in lists/pairs.py: the places of the n largest positive values.
  function strongest(values, n, tie = (a, b) => a - b) {
    const least = values.slice().sort().at(-n);
    const places = [...values.keys()].filter((at) => values[at] > 0 && values[at] >= least);
    return places.sort((a, b) => values[b] - values[a] || tie(a, b)).slice(0, n);
  }

  // Pairs.count: a film's strongest partners, each with the sum of worth(event, other event).
  function partners(film, power, worth) {
    const totals = zeros();
    for (const event of eventsOf[film]) {
      const piece = pieceOf[event];
      for (let other = pieceStarts[piece]; other < pieceStarts[piece + 1]; other++) {
        if (other !== event) totals[items[other]] += worth(event, other);
      }
    }
    const discounted = totals.map((total, other) => total && total * shrunk[other] ** -power);
    return strongest(discounted, constants.N_OTHERS).map((n) => [n, totals[n], discounted[n]]);
  }

  // The exact regression among the most rated films: see `regression` in try_it.py.
  function coreWeights(film) {
    if (film >= scale.length) return [];
    const overRaters = (other, valueOf) =>
      sum(eventsOf[other].map((event) => entries[event] * valueOf(pieceOf[event])));
    const spread = K.map((_, u) => overRaters(film, (v) => (v < u ? K[u][v] : K[v][u])));
    const weights = Float64Array.from(scale, (factor, other) =>
      other === film ? 0 : (overRaters(other, (u) => spread[u]) * factor) / penalty,
    );
    return strongest(weights.map(Math.abs), constants.CORE_WEIGHTS).map((n) => [n, weights[n]]);
  }

  function remembered(compute) {
    const known = new Map();
    return (film) => known.get(film) ?? known.set(film, compute(film)).get(film);
  }

  // ItemWeights in lists/item_weights.py: one film's row of each matrix, as [other, weight].
  const { DISCOUNT, DAMPING, NEARBY_FADE, NEGLIGIBLE } = constants;
  const inCommon = remembered((film) => partners(film, DISCOUNT, (a, b) => entries[a] * entries[b]));
  const similarTo = (film) =>
    inCommon(film).map(([other, , value]) => [other, value * shrunk[film] ** -DISCOUNT]);
  const fades = Array.from(
    { length: Math.ceil(Math.log(NEGLIGIBLE) / Math.log(NEARBY_FADE)) },
    (_, steps) => NEARBY_FADE ** steps,
  );
  const weightsOf = remembered((film) => {
    const diagonal = sum(eventsOf[film].map((event) => entries[event] ** 2)) + penalty;
    const outside = inCommon(film)
      .filter(([other]) => Math.max(film, other) >= scale.length)
      .map(([other, count]) => [other, (count * DAMPING) / diagonal]);
    const together = new Map([...coreWeights(film), ...outside]);
    const nearby = partners(film, DISCOUNT / 2, (a, b) => fades[Math.abs(a - b)] ?? 0);
    return {
      similar: similarTo(film),
      together,
      nearby: nearby.map(([other, , value]) => [other, value / shrunk[film]]),
      positive: sum([...together.values()].map((weight) => Math.max(weight, 0))),
    };
  });

  // add_products in lists/index.py.
  function product(inputs, rowOf) {
    const totals = zeros();
    const least = NEGLIGIBLE * Math.max(...inputs.map(({ weight }) => Math.abs(weight)));
    for (const { film, weight } of inputs.filter(({ weight }) => Math.abs(weight) > least)) {
      for (const [other, value] of rowOf(film)) totals[other] += weight * value;
    }
    return totals;
  }

  // add_peers: the users who share most with the reader vote for their films.
  function peers(own) {
    const [shared, totals] = [new Float64Array(starts.length - 1), zeros()];
    for (const { film, weight } of own) {
      const share = weight / Math.sqrt(films[film].count + 1);
      for (const event of eventsOf[film]) shared[userOf[event]] += share;
    }
    const likeness = shared.map(
      (value, user) => value / Math.sqrt(starts[user + 1] - starts[user] + constants.PEER_SHRINKAGE),
    );
    for (const user of strongest(likeness, constants.N_PEERS)) {
      const theirs = items.slice(starts[user], starts[user + 1]).slice(-constants.LONGEST);
      for (const film of theirs) totals[film] += likeness[user] ** 2;
    }
    return totals;
  }

  function retrieve(raw, priors) {
    const claims = zeros();
    for (const signal of raw.slice(0, constants.TRENDS)) {
      const largest = signal.reduce((most, x, film) => (priors[film] ? Math.max(most, x) : most), 0);
      if (largest) signal.forEach((x, film) => (claims[film] += Math.max(x / largest, 0) ** 2));
    }
    const weighted = claims.map((claim, film) => claim * priors[film]);
    return strongest(weighted, constants.N_CANDIDATES, byId);
  }

  // Returns the candidates, their signals and the context, at each of the moments.
  function describe(own, priors) {
    const { SECOND_HAND, PEERS, SEQUELS, LATELY, FEATURES, N_SIGNALS } = constants;
    const raw = Array(N_SIGNALS).fill(zeros());
    for (const [kind, place] of Object.entries(products)) {
      raw[place] = product(own, (film) => weightsOf(film)[kind]);
    }
    const similar = raw[products.similar];
    const weighted = similar.map((value, film) => value * priors[film]);
    const likest = strongest(weighted, constants.N_SECOND_HAND, byId);
    raw[SECOND_HAND] = product(
      likest.map((film) => ({ film, weight: similar[film] })),
      similarTo,
    );
    raw[PEERS] = peers(own);
    const profile = meanLabels.map((_, n) =>
      sum(own.map(({ film, weight }) => weight * features[film][n])),
    );
    raw[FEATURES] = features.map((row) => dot(row, profile));

    return moments.map(({ common, situation }) => {
      raw.splice(LATELY, common.length, ...common);
      const candidates = retrieve(raw, priors);
      const largest = raw.map((row) => Math.max(...candidates.map((film) => Math.abs(row[film]))));
      const scaled = (value, n) => value && Math.sign(value) * Math.sqrt(Math.abs(value) / largest[n]);
      const sizes = largest.map((size, n) => Math.log1p(size * (n < SEQUELS ? 100 : 1)) / 4);
      return {
        candidates,
        signals: candidates.map((film) => raw.map((row, n) => scaled(row[film], n))),
        context: [...sizes, situation[0], Math.log1p(own.length) / 4, ...situation.slice(2)],
      };
    });
  }

  return { describe, weightsOf };
}
