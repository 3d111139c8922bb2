// Swagger UI. Every address is relative to this page, so it also works under a proxy's prefix.

const MAY_BE_ROUNDED = /\d{16}/; // 2**53 has 16 digits

/** Swagger UI indents JSON by way of JavaScript's numbers. A reply that this could round is shown as it came. */
const exactReplies = () => ({
  wrapComponents: {
    responseBody: (Original, { React }) => (props) => {
      const isAtRisk = /json/.test(props.contentType) && MAY_BE_ROUNDED.test(props.content);
      return React.createElement(Original, isAtRisk ? { ...props, contentType: "text/plain" } : props);
    },
  },
});

const spec = await (await fetch("openapi.json")).json();
SwaggerUIBundle({
  dom_id: "#swagger-ui",
  spec: { ...spec, servers: [{ url: new URL(".", location).href.replace(/\/$/, "") }] },
  plugins: [exactReplies],
  deepLinking: true,
  tryItOutEnabled: true,
  validatorUrl: null, // the default asks another host for a badge
});
