"use strict";
{
  const currentPage = () => document.getElementById("activejob-page");

  const MOST_ROUNDS_HELD = 2;
  let roundsHeld = 0;

  // Changing the page under someone who is typing, copying or about to click would undo their work.
  function isInUse(page) {
    const mayBe = page.querySelector("button:hover, :focus-visible") || !document.getSelection().isCollapsed;
    return page.querySelector("input:focus")?.value || (mayBe && roundsHeld++ < MOST_ROUNDS_HELD);
  }

  async function refresh() {
    const response = await fetch(location.href, { headers: { "X-Refresh": "yes" } });
    const html = new DOMParser().parseFromString(await response.text(), "text/html");
    const [fresh, page] = [html.getElementById("activejob-page"), currentPage()];
    if (response.redirected || !fresh) {
      throw new Error("The answer is not this page.");
    }
    if (!isInUse(page)) {
      for (const details of page.querySelectorAll("details[id]")) {
        html.getElementById(details.id)?.toggleAttribute("open", details.open);
      }
      page.replaceWith(fresh);
      roundsHeld = 0;
    }
  }

  async function keepFresh() {
    const notice = document.getElementById("activejob-stale");
    let seconds;
    while ((seconds = Number(currentPage().dataset.refresh))) {
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
      if (!document.hidden) {
        notice.hidden = await refresh().then(() => true, () => false);
      }
    }
  }

  document.addEventListener("change", ({ target }) => {
    if (target.dataset.toggles) {
      document.getElementsByName(target.dataset.toggles).forEach((box) => (box.checked = target.checked));
    } else if (target.matches(".activejob-filters select")) {
      target.form.submit();
    }
  });

  keepFresh();
}
