# Set DOMAIN, POSTGRES_PASSWORD, RECOMMENDER_TOKEN and RECOMMENDER_SECRET, then:
# docker compose -f deploy/replicas.yaml up
x-recommender: &recommender
  build: ..
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    RECOMMENDER_DATABASE_URL: postgresql://recommender:${POSTGRES_PASSWORD:?}@postgres/recommender
    RECOMMENDER_TOKEN: ${RECOMMENDER_TOKEN:?}
    RECOMMENDER_SECRET: ${RECOMMENDER_SECRET:?}
  volumes: ["cache:/data"]
  configs: [{ source: settings, target: /data/recommender.toml }]
  depends_on:
    postgres: { condition: service_healthy }

services:
  recommender:
    <<: *recommender
    deploy: { replicas: 2 }

  worker:
    <<: *recommender
    command: [worker]
    healthcheck: { disable: true }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: recommender
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --username, recommender]
      interval: 5s

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes: ["certificates:/data"]
    configs: [{ source: proxy, target: /etc/caddy/Caddyfile }]

configs:
  settings:
    content: |
      public_url = "https://${DOMAIN:?}"
      workers = true
  proxy:
    # Caddy's own errors quote the path, which holds the token.
    content: |
      {
        log {
          format filter {
            request>uri delete
          }
        }
      }
      ${DOMAIN:?} {
        reverse_proxy {
          dynamic a recommender 9090
          lb_try_duration 1s
        }
      }

volumes:
  cache:
  postgres:
  certificates:
