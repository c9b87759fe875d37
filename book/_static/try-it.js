// The page "Try it": shows the lists, and keeps the reader's ratings.
"use strict";

(async () => {
  const STORAGE_KEY = "predicting-ratings-try-it";
  const STARS = [1, 2, 3, 4, 5];
  const FOUND_AT_ONCE = innerWidth < 720 ? 3 : 5; // on a phone, the top ten lies below them
  const part = (name) => document.getElementById(`try-${name}`);
  const say = (text) => (part("status").textContent = text);
  const counted = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

  let data;
  try {
    const bytes = Uint8Array.from(atob(TRY_IT_DATA), (letter) => letter.charCodeAt(0));
    const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    data = await new Response(unpacked).json();
  } catch {
    part("loading").textContent =
      "The model did not load. Reload the page, or try a newer browser.";
    return;
  }
  const { films } = data;
  const [recommend, search] = [makeRecommender(data), makeSearch(data)];
  const ratings = new Map(); // film to stars, the earliest first
  let found = [];
  let nShown = FOUND_AT_ONCE;

  function load() {
    ratings.clear();
    try {
      for (const [id, stars] of JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? []) {
        const film = films.findIndex((entry) => entry.id === id);
        if (films[film]?.name && STARS.includes(stars)) ratings.set(film, stars);
      }
    } catch {
      // Storage is forbidden, or holds something else. If it cannot be written, `save` says so.
    }
  }

  function save() {
    try {
      const byId = [...ratings].map(([film, stars]) => [films[film].id, stars]);
      if (byId.length) localStorage.setItem(STORAGE_KEY, JSON.stringify(byId));
      else localStorage.removeItem(STORAGE_KEY);
    } catch {
      part("unsaved").hidden = false;
    }
  }

  // The columns are those of an export from the MovieLens site, which rslib.match_export reads.
  function download() {
    const lines = [...ratings].map(([film, stars]) => {
      const { id, average, name, label = name } = films[film];
      return `${id},,,${stars},${average},"${label.replaceAll('"', '""')}"\n`;
    });
    const header = "\ufeffmovie_id,imdb_id,tmdb_id,rating,average_rating,title\n";
    const href = URL.createObjectURL(new Blob([header, ...lines], { type: "text/csv" }));
    element("a", { href, download: "my-ratings.csv" }).click();
  }

  // Strings among the children become text, never markup.
  function element(tag, attributes, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  }

  // Tab stops once at each film, and the arrow keys move among its buttons.
  function toolbar(film) {
    const [given, { name }] = [ratings.get(film) ?? 0, films[film]];
    const buttons = STARS.map((stars) => {
      const state = { "aria-label": counted(stars, "star"), "aria-pressed": stars === given };
      return element("button", { value: stars, ...state }, stars <= given ? "★" : "☆");
    });
    if (given) buttons.push(element("button", { value: 0 }, "Remove"));
    buttons.forEach((button, place) => {
      button.tabIndex = place === Math.max(given - 1, 0) ? 0 : -1;
      button.onclick = () => rate(film, Number(button.value), button.closest("li"));
      button.onkeydown = (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (step) buttons[place + step]?.focus();
      };
    });
    return element("div", { role: "toolbar", "aria-label": `Rate ${name}` }, ...buttons);
  }

  function row(film, ...notes) {
    const name = element("strong", {}, films[film].name);
    return element("li", { "data-item": films[film].id }, name, ...notes, toolbar(film));
  }

  function reason({ film, because }) {
    const { count, average } = films[film];
    const crowd = `It has ${counted(count, "rating")}, averaging ${average}.`;
    if (!because.length) return crowd;
    const gave = (own) => `${counted(ratings.get(own), "star")} to ${films[own].name}`;
    return `Because you gave ${because.slice(0, 2).map(gave).join(" and ")}.`;
  }

  function showFound() {
    const fame = (film) => element("small", {}, counted(films[film].count, "rating"));
    part("found").replaceChildren(
      ...found.slice(0, nShown).map((film) => row(film, " ", fame(film))),
    );
    part("more").hidden = found.length <= nShown;
  }

  // Returns the top ten.
  function show() {
    const top = recommend([...ratings], 10);
    const rows = top.map((entry) => {
      const predicted = element(
        "p",
        { class: "try-stars" },
        `${entry.stars.toFixed(1)} stars predicted`,
      );
      return row(entry.film, predicted, element("p", { class: "try-reason" }, reason(entry)));
    });
    part("top").replaceChildren(...rows);
    part("mine").replaceChildren(...[...ratings.keys()].reverse().map((film) => row(film)));
    part("count").textContent = `You have rated ${counted(ratings.size, "movie")}.`;
    part("anybody").hidden = ratings.size > 0;
    part("download").disabled = part("clear").disabled = ratings.size === 0;
    showFound();
    return top;
  }

  const focusOn = (item) => (item?.querySelector("[tabindex='0']") ?? part("query")).focus();

  // No stars removes the rating. The focus stays at the same place in the list that was used.
  function rate(film, stars, item) {
    const list = item.parentElement;
    const place = [...list.children].indexOf(item);
    if (stars) ratings.set(film, stars);
    else ratings.delete(film);
    save();
    const [first] = show();
    focusOn(list.children[place] ?? list.lastElementChild);
    const done = stars ? `You gave ${counted(stars, "star")} to` : "You removed";
    say(`${done} ${films[film].name}. Your top ten starts with ${films[first.film].name}.`);
  }

  part("query").oninput = () => {
    const text = part("query").value.trim();
    [found, nShown] = [search(text), FOUND_AT_ONCE];
    showFound();
    if (found.length) say(`${counted(found.length, "movie")} found.`);
    else say(text && "No movie found. Try fewer words. The catalogue ends in 2016.");
  };
  part("query").onfocus = () => part("query").select(); // so that the next title replaces it
  part("found").onkeydown = (event) => {
    if (event.key === "Escape") part("query").focus();
  };
  part("more").onclick = () => {
    const firstNew = nShown;
    nShown += 10;
    showFound();
    focusOn(part("found").children[firstNew]);
  };
  part("download").onclick = download;
  part("clear").onclick = () => {
    if (!confirm(`Remove your ${counted(ratings.size, "rating")}?`)) return;
    ratings.clear();
    save();
    show();
    part("query").focus();
    say("Your ratings are cleared.");
  };
  // Another tab has changed the ratings.
  addEventListener("storage", ({ key }) => {
    if (key && key !== STORAGE_KEY) return;
    load();
    show();
  });

  load();
  show();
  part("loading").hidden = true;
  part("app").hidden = false;
})();
