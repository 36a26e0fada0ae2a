// The OpenAPI page. Requests that are tried from it go out with the session of the person who looks.

const main = document.getElementById("api");

SwaggerUIBundle({
  domNode: main,
  url: main.dataset.schema,
  tryItOutEnabled: true,
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = main.dataset.csrf;
    return request;
  },
});
