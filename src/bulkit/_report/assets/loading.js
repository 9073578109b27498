"use strict";
// Unpacks what packing.py embedded: the chart library and the page's data.
let DATA;

function embedded(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")));
}

// The leading bytes of each double come plane by plane.
function unpack(bytes, [start, length, width]) {
  const values = new Float64Array(length);
  const littleEndian = new Uint8Array(values.buffer);
  for (let plane = 0; plane < width; plane++) {
    for (let index = 0; index < length; index++) littleEndian[8 * index + 7 - plane] = bytes[start++];
  }
  return values;
}

async function loadData() {
  const [data, buffer] = await Promise.all([embedded("data").json(), embedded("numbers").arrayBuffer()]);
  const bytes = new Uint8Array(buffer);
  for (const holder of [data.genes, ...data.tables.flatMap((table) => table.columns)]) {
    for (const [key, value] of Object.entries(holder)) {
      if (value?.packed) holder[key] = unpack(bytes, value.packed);
    }
  }
  data.genes.labels ??= data.genes.ids;
  DATA = data;
}

// A script with an address is compiled on another thread, unlike one given as text. V8's hint has all its functions
// compiled there, which would otherwise be parsed again on the page's thread, each at its first call.
async function loadPlotly() {
  const parts = ["//# allFunctionsCalledOnLoad\n", await embedded("plotly").arrayBuffer()];
  const src = URL.createObjectURL(new Blob(parts, { type: "text/javascript;charset=utf-8" }));
  await new Promise((onload, onerror) => document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })));
}

const plotlyLoaded = loadPlotly();
