# docker compose -f deploy/with-label-studio.yaml up
services:
  recommender:
    build: ..
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["recommender:/data"]
    networks:
      default:
        # Label Studio silently leaves out the webhook to a host without a dot.
        aliases: [recommender.internal]
    configs: [{ source: settings, target: /data/recommender.toml }]

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["label-studio:/label-studio/data"]
    environment:
      # Otherwise it refuses a backend on a private network.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"

configs:
  settings:
    content: |
      public_url = "http://recommender.internal:9090"
      origins = ["http://label-studio:8080"]

volumes:
  recommender:
  label-studio:
