/** What a `<style>` that a library adds must carry to pass the page's policy. */
export const nonce = document.querySelector<HTMLMetaElement>("meta[property=csp-nonce]")?.nonce ?? "";
