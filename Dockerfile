FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
COPY libs/preheat/package.json libs/preheat/
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY migrations migrations
COPY libs libs
COPY apps apps
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/package.json /app/package.json
COPY --from=build /app/libs/preheat/package.json /app/libs/preheat/package.json
COPY --from=build /app/libs/preheat/dist/esm /app/libs/preheat/dist/esm
COPY --from=build /app/dist /app/dist
# The only folder that the service may write to. It does so only without DATABASE_URL.
RUN ln -s /app/dist/apps/catalog/src/main.js /usr/local/bin/preheat && install -d -o node -g node /data
WORKDIR /data
# The `node` user, by number, so that Kubernetes can see that it is not root.
USER 1000:1000
EXPOSE 3000
HEALTHCHECK --interval=5s --timeout=3s --start-period=90s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/health/ready`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["preheat"]
CMD ["serve"]
