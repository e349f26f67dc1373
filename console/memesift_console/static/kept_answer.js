// Show the page that answered a form, which `answers.js` has kept in this tab.
// It is written while this document is parsed, so its scripts run as on any other page.

{
  const address = new URL(location.href);
  const key = `answer:${address.searchParams.get("_answer")}`;
  const kept = JSON.parse(sessionStorage.getItem(key));
  address.searchParams.delete("_answer");
  if (kept?.user === document.currentScript.dataset.user) {
    if (kept.isShownOnce) {
      sessionStorage.removeItem(key);
      history.replaceState(null, "", address);
    }
    document.write(kept.html);
  } else {
    history.replaceState(null, "", address);
    location.reload();
  }
}
