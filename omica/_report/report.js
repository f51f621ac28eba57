// Users' names reach the page only as text, never as markup.

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("gene-index").textContent);
const rows = [...byId("overview").tBodies[0].rows];
const MOST_QUERIES = 50;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function append(map, key, value) {
  if (!map.has(key)) map.set(key, []);
  map.get(key).push(value);
}

// Looking up genes

const genesByName = new Map();
index.names.forEach((name, gene) => {
  const id = index.ids[gene] || name;
  const parts = [name, id, index.others?.[gene] ?? ""].flatMap((text) => text.split(/\s*(?:\/\/\/|;)\s*/));
  const accessions = parts.flatMap((part) => [...part.split("|"), part.replace(/^(ENS\w+)\.\d+$/, "$1")]);
  const printed = [name, `${name} [${id}]`];
  const modality = index.modalities?.[gene];
  if (modality) printed.push(`${name} (${modality})`, `${name} [${id}] (${modality})`, `${modality}:${name}`);
  const spellings = [id, ...printed, ...parts, ...accessions].filter(Boolean).map((text) => text.toLowerCase());
  for (const spelling of new Set(spellings)) append(genesByName, spelling, gene);
});

/** A module's genes, each with its rank in the module, as in modules.csv. */
function members(component) {
  const { genes, up, z, weights } = index.modules[component];
  return genes.map((gene, at) => ({
    component, gene, rank: at + 1, of: genes.length, direction: up[at] ? "up" : "down", z: z[at], weight: weights[at],
  }));
}

let placesByGene;
function placesOf(gene) {
  if (!placesByGene) {
    placesByGene = new Map();
    for (const place of Object.keys(index.modules).flatMap(members)) append(placesByGene, place.gene, place);
  }
  return (placesByGene.get(gene) ?? []).sort((a, b) => Math.abs(b.z) - Math.abs(a.z));
}

function describePlace({ component, direction, rank, of, z }) {
  const [link, verdict] = ["a", ".verdict"].map((part) =>
    rows.find((row) => row.dataset.component === component).querySelector(part).cloneNode(true));
  return element("li", link, " ", verdict, ` ${direction}, rank ${rank} of ${of} (z-score ${z})`);
}

function describeGene(gene) {
  const details = [index.ids[gene], index.modalities?.[gene]].filter(Boolean).join(", ");
  const name = element("strong", index.names[gene] + (details ? ` (${details})` : ""));
  // The index lists the genes with a weight first.
  if (gene >= index.nWeighted) {
    return element("p", name, " was not measured by this analysis. It is in the data but has no weight, " +
      "because it did not vary, had too few values or was left out of the fit.");
  }
  const places = placesOf(gene);
  if (!places.length) {
    return element("p", name, " is in no component of this report. It has weights, but stands out in none.");
  }
  return element("div", element("p", name, " stands out in:"), element("ul", ...places.map(describePlace)));
}

function describeQuery(query) {
  const wanted = query.toLowerCase();
  if (genesByName.has(wanted)) return genesByName.get(wanted).map(describeGene);
  const similar = index.names.filter((name) => name.toLowerCase().startsWith(wanted));
  const more = similar.length > 8 ? ` and ${similar.length - 8} more` : "";
  const advice = similar.length
    ? `These names begin like it: ${similar.slice(0, 8).join(", ")}${more}.`
    : `Check the spelling, or try another kind of name. The names here look like ${index.names[0]}.`;
  return [element("p", element("strong", query), ` was not found in the data. ${advice}`)];
}

function lookUp() {
  const text = byId("gene").value.trim();
  // A metabolite's name can hold spaces and commas.
  const splitUnknown = (at) => (part) => (genesByName.has(part.toLowerCase()) ? [part] : part.split(at));
  // Cards number the copies of a gene, as in "TWIN #2", and mark those that go down.
  const queries = [text.replace(/ #\d+\b|↓/g, "")]
    .flatMap(splitUnknown(/\s*[,;\n]\s*/)).flatMap(splitUnknown(/\s+/)).filter(Boolean);
  byId("found").replaceChildren(...queries.slice(0, MOST_QUERIES).flatMap(describeQuery));
  if (queries.length > MOST_QUERIES) {
    byId("found").append(element("p", `Only the first ${MOST_QUERIES} of ${queries.length} names are shown.`));
  }
}

// The overview

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const verdict = byId("verdict").value;
  for (const row of rows) {
    const text = `${row.textContent} ${row.dataset.pathways}`.toLowerCase();
    const genes = index.modules[row.dataset.component]?.genes ?? [];
    const has = (word) => text.includes(word) || genesByName.get(word)?.some((gene) => genes.includes(gene));
    row.hidden = (verdict !== "" && row.dataset.verdict !== verdict) || !words.every(has);
  }
  const count = rows.filter((row) => !row.hidden).length;
  byId("count").textContent = `The table shows ${count} of ${rows.length} components.`;
}

function sortBy(heading) {
  const order = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")]
    ?? heading.dataset.first;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sign = order === "ascending" ? 1 : -1;
  const sorted = [...rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent);
    const [x, y] = [a.dataset.value, b.dataset.value];
    // Rows without a value come last in either order.
    return (x === "") - (y === "") || sign * (x - y);
  });
  byId("overview").tBodies[0].append(...sorted);
}

// Taking things away

async function copy(text, button) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => { button.textContent = button.dataset.label; }, 1500);
  } catch {
    // Some browsers keep the clipboard from local files.
    const box = element("textarea", text);
    button.replaceWith(element("label", "Copy from here: ", box));
    box.select();
  }
}

function download(component) {
  const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
  const lines = members(component).map(({ gene, direction, rank, weight, z }) => {
    const names = [index.names[gene], index.ids[gene] || index.names[gene], index.modalities?.[gene] ?? ""];
    return [...names.map(quoted), direction, rank, weight, z].join(",");
  });
  const text = ["gene,id,modality,direction,rank,weight,z", ...lines, ""].join("\n");
  save(text, "text/csv", `${component}_module.csv`);
}

function save(text, type, name) {
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
}

// Moving about

/** A browser adds no step to its history for a link to where it is already, and would forget the reader's place. */
function follow(hash) {
  history.pushState(null, "");
  location.replace(hash);
  history.replaceState({ cameByLink: byId(decodeURIComponent(hash.slice(1)))?.matches(".card") }, "");
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (!target) return;
  const component = target.closest(".card")?.id;
  if (target.matches(".back")) {
    // The browser's history knows where the reader was. One who came straight to a card gets the overview.
    if (history.state?.cameByLink) {
      event.preventDefault();
      history.back();
    }
  } else if (target.matches('a[href^="#"]')) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(target.getAttribute("href"));
  } else if (target.matches("[data-save]")) {
    save(svgText(target.closest("figure")), "image/svg+xml", `${target.dataset.save}.svg`);
  } else if (target.matches("th button")) {
    sortBy(target.parentNode);
  } else if (target.matches("[data-copy]")) {
    const chosen = members(component).filter(({ direction }) => direction === target.dataset.copy);
    copy(chosen.map(({ gene }) => index.names[gene]).join("\n"), target);
  } else if (target.matches("[data-download]")) {
    download(component);
  } else if (target.id === "copy-methods") {
    copy(byId("methods-text").innerText, target);
  }
});

byId("gene").addEventListener("input", lookUp);
byId("filter").addEventListener("input", filter);
byId("verdict").addEventListener("change", filter);
addEventListener("beforeprint", () => { document.querySelector("details").open = true; });
// Coming back from another page refills the fields without an input event.
addEventListener("pageshow", () => { lookUp(); filter(); });
