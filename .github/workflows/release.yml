# A tag such as v1.2.3 publishes a release. A run by hand builds everything and publishes nothing.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          # A bundle has one program for each system, so this one is for both kinds of Mac.
          - { os: macos-latest, target: universal2-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      # So that it needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Tell the MCP registry whose PyPI package this is
        run: |
          printf '\n<!-- mcp-name: io.github.%s/tollbridge -->\n' "$GITHUB_REPOSITORY_OWNER" >>README.md
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          # On Linux it builds in a container with glibc 2.17.
          manylinux: "2014"
          args: --release --out wheels
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the wheel and run it
        run: |
          python -m pip install --no-index wheels/*.whl
          tollbridge demo --once
      - name: Compare the tag with the version
        if: github.event_name == 'push'
        run: test "$(tollbridge --version)" = "tollbridge ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v5
        with:
          name: wheel-${{ matrix.target }}
          path: wheels

  assemble:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          pattern: wheel-*
          merge-multiple: true
          path: dist/wheels
      - run: python3 packaging/assemble.py dist/wheels/*.whl --repository "$GITHUB_REPOSITORY" --output dist
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist

  # One job for each place, so that one which fails can be run again alone.
  github:
    if: github.event_name == 'push'
    needs: [test, assemble]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" archives/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}

  pypi:
    needs: github
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
          skip-existing: true

  npm:
    needs: github
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - name: Publish the programs, then the package that depends on them
        run: |
          for package in ./npm/tollbridge-*.tgz ./npm/tollbridge.tgz; do
            published=$(npm view "$(basename "$package" .tgz)@${GITHUB_REF_NAME#v}" version 2>/dev/null) || published=
            [[ -n $published ]] || npm publish "$package" --provenance --access public
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

  mcp-registry:
    needs: [pypi, npm]
    # Homebrew has the registry's publisher.
    runs-on: macos-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
      - run: |
          brew install mcp-publisher
          mcp-publisher login github-oidc
          mcp-publisher publish
