name: Images
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  images:
    # A repository prefix, such as registry.example/team.
    if: vars.IMAGE_REGISTRY != ''
    runs-on: ubuntu-latest
    env:
      REGISTRY: ${{ vars.IMAGE_REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Make room for the CUDA images
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/hostedtoolcache
      - uses: docker/setup-buildx-action@v3
      - name: Log in
        run: printenv PASSWORD | docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin
        env:
          USERNAME: ${{ secrets.IMAGE_REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.IMAGE_REGISTRY_PASSWORD }}
      - run: make images
      - uses: actions/upload-artifact@v4
        with:
          name: images
          path: images.json
