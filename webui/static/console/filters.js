// A link with data-with-filters, such as an export, takes the filters as they are typed now,
// submitted or not. The attribute names the filters that the link leaves out, if any.

function takeFilters({ target }) {
  const link = target.closest?.("a[data-with-filters]");
  if (!link) return;
  const form = document.getElementById("filters");
  const query = new URLSearchParams(link.search);
  for (const { name } of form.elements) query.delete(name);
  const leftOut = link.dataset.withFilters.split(" ");
  for (const [name, value] of new FormData(form)) {
    if (value && !leftOut.includes(name)) query.append(name, value);
  }
  link.search = query;
}

// Not only on a click: the link may be opened in another tab, or copied.
for (const event of ["click", "pointerdown", "focusin"]) document.addEventListener(event, takeFilters);
